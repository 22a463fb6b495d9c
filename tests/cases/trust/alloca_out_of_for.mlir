// expect: use-after-free
// scf.for is an AutomaticAllocationScope.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %init = memref.alloca() : memref<index>
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%old = %init) -> memref<index> {
    %new = memref.alloca() : memref<index>
    memref.store %i, %new[] : memref<index>
    scf.yield %new : memref<index>
  }
  %v = memref.load %r[] : memref<index>
  vector.print %v : index
  return
}
