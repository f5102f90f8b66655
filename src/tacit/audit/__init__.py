"""The audit log: rows, queries and metrics."""
