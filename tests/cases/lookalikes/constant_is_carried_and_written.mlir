// expect: undecided
memref.global "private" constant @g : memref<index> = dense<0>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  %g = memref.get_global @g : memref<index>
  %h = scf.for %i = %c0 to %c2 step %c1 iter_args(%x = %g) -> memref<index> { scf.yield %x : memref<index> }
  memref.store %c9, %h[] : memref<index>
  return
}
