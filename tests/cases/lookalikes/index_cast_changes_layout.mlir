// expect: bad-layout
func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %z = memref.alloca() : memref<4xi64>
  %v = arith.index_cast %z : memref<4xi64> to memref<4xindex, strided<[4]>>
  memref.store %c0, %v[%c3] : memref<4xindex, strided<[4]>>
  return
}
