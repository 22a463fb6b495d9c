"""Runs many loop trips at once, on NumPy arrays."""
