"""Everything that goes through an opt tool: parsing, printing and MLIR's own passes."""
