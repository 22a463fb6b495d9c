// expect: undecided
func.func private @ext(memref<f32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %e = memref.alloc(%c0) : memref<?xf32>
  %b, %bo, %bs, %bt = memref.extract_strided_metadata %e : memref<?xf32> -> memref<f32>, index, index, index
  func.call @ext(%b) : (memref<f32>) -> ()
  memref.dealloc %e : memref<?xf32>
  return
}
