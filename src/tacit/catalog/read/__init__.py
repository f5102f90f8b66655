"""Reading the catalog for one caller."""
