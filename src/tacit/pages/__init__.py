"""Versioned Markdown pages and the graph that their references form."""
