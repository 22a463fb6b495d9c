// expect: undecided
func.func @main() {
  %c9 = arith.constant 9 : index
  %f = arith.constant 1.0 : f32
  %z = memref.alloc() : memref<4611686018427387904xf32>
  memref.store %f, %z[%c9] : memref<4611686018427387904xf32>
  memref.dealloc %z : memref<4611686018427387904xf32>
  return
}
