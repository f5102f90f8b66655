"""What past queries teach: joins, which tables are used, habits and examples."""
