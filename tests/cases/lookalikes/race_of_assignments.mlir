// expect: undecided
func.func @main() {
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %n = affine.parallel (%i) = (0) to (4) reduce ("assign") -> index { %k = arith.subi %c4, %i : index
    affine.yield %k : index
  }
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
