"""The counter that every change to a page bumps."""

GENERATION = "pages"
