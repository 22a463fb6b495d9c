// expect: undecided
// The store may go through a descriptor that nothing has set.
func.func @f(%c: i1) {
  %c0 = arith.constant 0 : index
  %f1 = arith.constant 1.0 : f32
  %p = ub.poison : memref<4xf32>
  %a = memref.alloca() : memref<4xf32>
  %s = arith.select %c, %a, %p : memref<4xf32>
  memref.store %f1, %s[%c0] : memref<4xf32>
  return
}
