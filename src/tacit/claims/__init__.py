"""Checks that a claim carries, and whether it still holds."""
