"""Finds the term that a captured sentence defines."""
