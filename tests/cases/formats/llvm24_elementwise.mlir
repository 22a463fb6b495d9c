// The syntax of LLVM 24: the error names the remedies.
func.func @f(%a: memref<4xf32>, %b: memref<4xf32>) {
  linalg.elementwise <add> ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%b : memref<4xf32>)
  return
}
