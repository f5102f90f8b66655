"""Table declarations, one module per area."""
