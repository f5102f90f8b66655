"""Passages of pages, their links to tables, and the picker that search and context share."""
