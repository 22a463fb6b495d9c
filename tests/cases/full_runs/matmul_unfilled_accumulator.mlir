// expect: a read of uninitialised memory (native prints 23.6275, not 24)
func.func @main() {
  %c0 = arith.constant 0 : index
  %a = arith.constant dense<2.0> : tensor<2x3xf32>
  %b = arith.constant dense<4.0> : tensor<3x2xf32>
  %e = tensor.empty() : tensor<2x2xf32>
  %p = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<3x2xf32>) outs(%e : tensor<2x2xf32>) -> tensor<2x2xf32>
  %x = tensor.extract %p[%c0, %c0] : tensor<2x2xf32>
  vector.print %x : f32
  return
}
