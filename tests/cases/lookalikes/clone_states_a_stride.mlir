// expect: undecided
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %f = arith.constant 1.0 : f32
  %z = memref.alloca(%c2, %c2) : memref<?x?xf32>
  %y = memref.cast %z : memref<?x?xf32> to memref<?x?xf32, strided<[?, 1]>>
  %v = bufferization.clone %y : memref<?x?xf32, strided<[?, 1]>> to memref<?x?xf32, strided<[8, 1]>>
  memref.store %f, %v[%c1, %c1] : memref<?x?xf32, strided<[8, 1]>>
  memref.dealloc %v : memref<?x?xf32, strided<[8, 1]>>
  return
}
