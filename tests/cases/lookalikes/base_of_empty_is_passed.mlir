// expect: out-of-bounds
// The callee is in bounds for any buffer that has its element.
func.func private @g(%b: memref<f32>) {
  %f1 = arith.constant 1.0 : f32
  memref.store %f1, %b[] : memref<f32>
  return
}
func.func @f(%n: index) {
  %a = memref.alloc(%n) : memref<?xf32>
  %b, %o, %s, %t = memref.extract_strided_metadata %a : memref<?xf32> -> memref<f32>, index, index, index
  call @g(%b) : (memref<f32>) -> ()
  memref.dealloc %a : memref<?xf32>
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  call @f(%c0) : (index) -> ()
  return
}
