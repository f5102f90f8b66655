"""Writes a query's whole result to a file."""
