// expect: bad-layout
func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %z = memref.alloca(%c2) : memref<?xi64>
  %v = arith.index_cast %z : memref<?xi64> to memref<8xindex>
  linalg.fill ins(%c0 : index) outs(%v : memref<8xindex>)
  return
}
