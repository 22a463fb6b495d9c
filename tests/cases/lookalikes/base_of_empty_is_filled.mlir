// expect: out-of-bounds
// The base of an empty allocation has rank 0 and no element.
func.func @f(%n: index) {
  %f1 = arith.constant 1.0 : f32
  %a = memref.alloc(%n) : memref<?xf32>
  %b, %o, %s, %t = memref.extract_strided_metadata %a : memref<?xf32> -> memref<f32>, index, index, index
  linalg.fill ins(%f1 : f32) outs(%b : memref<f32>)
  memref.dealloc %a : memref<?xf32>
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  call @f(%c0) : (index) -> ()
  return
}
