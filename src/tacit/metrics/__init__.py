"""Compiles a request for metrics by dimensions into SQL."""
