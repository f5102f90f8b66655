"""The database: engine, tables and jobs."""
