"""The brief that a search returns, and the gaps report."""
