// expect: undecided
// Compiled code stores the vector packed.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %no = arith.constant false
  %v = arith.constant dense<true> : vector<8xi1>
  %m = memref.alloca() : memref<8xi1>
  linalg.fill ins(%no : i1) outs(%m : memref<8xi1>)
  vector.store %v, %m[%c0] : memref<8xi1>, vector<8xi1>
  %x = memref.load %m[%c2] : memref<8xi1>
  vector.print %x : i1
  return
}
