"""Adapters for outside systems: the only importers of their clients."""
