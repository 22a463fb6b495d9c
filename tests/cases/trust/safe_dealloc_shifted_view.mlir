// expect: safe
// MLIR's lowering of the dealloc frees twice, and the verdict says so.
func.func @main() {
  %t = arith.constant true
  %c8 = arith.constant 8 : index
  %a = memref.alloc() : memref<64xi8>
  %v = memref.view %a[%c8][] : memref<64xi8> to memref<4xf32>
  bufferization.dealloc (%a, %v : memref<64xi8>, memref<4xf32>) if (%t, %t)
  return
}
