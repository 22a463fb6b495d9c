"""MLIR's numbers, as Python numbers and NumPy arrays."""
