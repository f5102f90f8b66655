"""The brief that a search returns, fetch, and the gaps report."""
