// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %f = arith.constant 1.0 : f32
  %z = memref.alloca() : memref<4xf32, affine_map<(i) -> (i - 2)>>
  memref.store %f, %z[%c0] : memref<4xf32, affine_map<(i) -> (i - 2)>>
  return
}
