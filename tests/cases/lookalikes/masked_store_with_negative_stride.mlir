// expect: out-of-bounds
func.func @main() {
  %c0 = arith.constant 0 : index
  %a = memref.alloca() : memref<4xf32>
  %on = arith.constant dense<true> : vector<4xi1>
  %vf = arith.constant dense<1.0> : vector<4xf32>
  %v = memref.reinterpret_cast %a to offset: [3], sizes: [4], strides: [-1] : memref<4xf32> to memref<4xf32, strided<[-1], offset: 3>>
  vector.maskedstore %v[%c0], %on, %vf : memref<4xf32, strided<[-1], offset: 3>>, vector<4xi1>, vector<4xf32>
  return
}
