// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %cell = memref.alloca() : memref<index>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) {
    %k = arith.subi %c4, %i : index
    memref.store %k, %cell[] : memref<index>
  }
  %n = memref.load %cell[] : memref<index>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
