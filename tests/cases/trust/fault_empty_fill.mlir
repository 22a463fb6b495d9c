// expect: safe
// No element is written.
func.func @main() {
  %c0 = arith.constant 0 : index
  %p = arith.constant 0.0 : f32
  %a = memref.alloc(%c0) : memref<?xf32>
  memref.dealloc %a : memref<?xf32>
  linalg.fill ins(%p : f32) outs(%a : memref<?xf32>)
  return
}
