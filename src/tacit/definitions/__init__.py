"""Executable definitions: validated, stored and looked up."""
