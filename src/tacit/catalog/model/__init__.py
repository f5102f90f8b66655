"""The catalog's types, and pure functions on them."""
