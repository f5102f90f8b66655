"""Tables and the HTML page, built from a saved run alone."""
