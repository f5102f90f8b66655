"""Reads one thing by its reference."""
