// expect: out-of-bounds
func.func @main() {
  %c0 = arith.constant 0 : index
  %z = memref.alloca() : memref<8xf32>
  %y = memref.reinterpret_cast %z to offset: [6], sizes: [2, 2], strides: [-2, 1] : memref<8xf32> to memref<2x2xf32, strided<[-2, 1], offset: 6>>
  %m = arith.constant dense<true> : vector<2x2xi1>
  %v = arith.constant dense<1.0> : vector<2x2xf32>
  vector.compressstore %y[%c0, %c0], %m, %v : memref<2x2xf32, strided<[-2, 1], offset: 6>>, vector<2x2xi1>, vector<2x2xf32>
  return
}
