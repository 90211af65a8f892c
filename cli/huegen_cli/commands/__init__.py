"""One module for each command of gen-run."""
