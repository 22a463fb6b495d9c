- id: memlab
  name: memlab check
  description: Proves MLIR programs memory safe, or shows an input that fails.
  entry: memlab check
  language: python
  files: \.mlir(bc)?$
  require_serial: true  # memlab checks its files in parallel itself
