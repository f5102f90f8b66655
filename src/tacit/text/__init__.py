"""Pure functions on text, shared by every layer."""
