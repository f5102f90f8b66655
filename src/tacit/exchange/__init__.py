"""Shared knowledge as text files, for keeping in version control."""
