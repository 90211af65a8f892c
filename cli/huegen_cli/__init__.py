"""The commands gen-run, gen-train and gen-export. They parse, call the SDK and report."""
