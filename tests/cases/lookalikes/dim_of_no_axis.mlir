// expect: out-of-bounds
// Compiled code reads past the list of sizes.
func.func @f(%a: memref<?x?xf32>, %i: index) -> index {
  %d = memref.dim %a, %i : memref<?x?xf32>
  return %d : index
}
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = memref.alloca(%c1, %c1) : memref<?x?xf32>
  %d = call @f(%a, %c2) : (memref<?x?xf32>, index) -> index
  vector.print %d : index
  return
}
