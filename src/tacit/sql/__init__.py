"""Pure functions on SQL text: parse, classify, trace tables and columns."""
