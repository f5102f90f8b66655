"""Guarded SQL, object and API calls on behalf of a caller."""
