"""The checks behind `warnings`: pure functions of a statement and what is known about its tables."""
