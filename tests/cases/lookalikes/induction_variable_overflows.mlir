// expect: undecided
func.func @main() {
  %f = arith.constant 1.0 : f32
  %z = arith.constant 0 : i8
  %u = arith.constant 127 : i8
  %s = arith.constant 100 : i8
  %big = memref.alloca() : memref<128xf32>
  scf.for %i = %z to %u step %s : i8 {
    %n = arith.index_cast %i : i8 to index
    memref.store %f, %big[%n] : memref<128xf32>
  }
  return
}
