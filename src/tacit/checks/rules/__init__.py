"""Checks a statement against the rules on its tables."""
