"""Tables, columns, values, joins and lineage: crawled, imported and synced."""
