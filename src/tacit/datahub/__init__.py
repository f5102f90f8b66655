"""Live DataHub: sync into our catalog, and write-back of promotions."""
