"""Facts: capture, terms, filing, supersession, conflicts and claim checks."""
