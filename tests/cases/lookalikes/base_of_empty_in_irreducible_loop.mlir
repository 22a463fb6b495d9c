// expect: out-of-bounds
func.func @main() {
  %c0 = arith.constant 0 : index
  %f = arith.constant 1.0 : f32
  %e = memref.alloc(%c0) : memref<?xf32>
  %b, %bo, %bs, %bt = memref.extract_strided_metadata %e : memref<?xf32> -> memref<f32>, index, index, index
  %u = arith.cmpf oeq, %f, %f : f32
  cf.cond_br %u, ^x(%b : memref<f32>), ^y(%b : memref<f32>)
^x(%p: memref<f32>):
  memref.store %f, %p[] : memref<f32>
  cf.cond_br %u, ^z, ^y(%p : memref<f32>)
^y(%q: memref<f32>):
  cf.cond_br %u, ^x(%q : memref<f32>), ^z
^z:
  memref.dealloc %e : memref<?xf32>
  return
}
