"""Reads each kind of file into a DuckDB table."""
