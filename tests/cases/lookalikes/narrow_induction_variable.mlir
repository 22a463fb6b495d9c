// expect: undecided
func.func @g(%u: i8, %big: memref<128xf32>, %x: f32) {
  %z = arith.constant 0 : i8
  %s = arith.constant 100 : i8
  scf.for %i = %z to %u step %s : i8 {
    %n = arith.index_cast %i : i8 to index
    memref.store %x, %big[%n] : memref<128xf32> }
  return
}
