"""The commands of gen-train."""
