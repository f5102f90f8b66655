"""The links between promoted facts and the tables, columns and pages that show them."""
