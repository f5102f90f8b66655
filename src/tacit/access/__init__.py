"""The caller, personas, and what each may see."""
