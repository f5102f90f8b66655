"""A Postgres database as a SQL engine."""
