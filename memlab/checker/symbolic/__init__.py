"""Decision diagrams, integer terms and the search for values that satisfy them. Nothing here knows MLIR."""
