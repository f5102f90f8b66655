"""Facts: capture, terms, filing and conflicts."""
