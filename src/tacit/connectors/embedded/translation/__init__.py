"""Turns Trino SQL into DuckDB SQL that gives the same answer."""
