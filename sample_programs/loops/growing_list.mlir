// memref.realloc may move a buffer or leave it where it is. expand-realloc spells out that choice,
// and ownership does the rest.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %start = memref.alloc(%c1) : memref<?xindex>
  %list = scf.for %i = %c0 to %c4 step %c1 iter_args(%short = %start) -> memref<?xindex> {
    %length = arith.addi %i, %c1 : index
    %long = memref.realloc %short(%length) : memref<?xindex> to memref<?xindex>
    memref.store %length, %long[%i] : memref<?xindex>
    scf.yield %long : memref<?xindex>
  }
  scf.for %i = %c0 to %c4 step %c1 {
    %item = memref.load %list[%i] : memref<?xindex>
    vector.print %item : index
  }
  return
}
