// There is nothing to reuse.
func.func @main() {
  %a = memref.alloc() : memref<4xf32>
  linalg.exp ins(%a : memref<4xf32>) outs(%a : memref<4xf32>)
  return
}
