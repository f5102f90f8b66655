"""The embedded engine: Trino SQL on DuckDB over a folder of files."""
