// A stack overflow: each iteration takes 8,000 bytes, and compiled code gives none back.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 2000 : index
  scf.for %i = %c0 to %n step %c1 {
    %tile = memref.alloca() : memref<1000xindex>
    memref.store %i, %tile[%c0] : memref<1000xindex>
  }
  return
}
