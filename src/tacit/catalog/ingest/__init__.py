"""Filling the catalog: crawls, profiles and imports."""
