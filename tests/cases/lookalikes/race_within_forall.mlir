// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %cell = memref.alloca() : memref<index>
  scf.forall (%i) in (4) {
    memref.store %c9, %cell[] : memref<index>
    memref.store %c0, %cell[] : memref<index>
    %n = memref.load %cell[] : memref<index>
    memref.store %f, %a[%n] : memref<4xf32>
  }
  return
}
