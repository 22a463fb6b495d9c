// expect: out-of-bounds
func.func @main() {
  %c0 = arith.constant 0 : index
  %f = arith.constant 1.0 : f32
  %t = tensor.splat %f[%c0] : tensor<?xf32>
  %v = tensor.collapse_shape %t [] : tensor<?xf32> into tensor<f32>
  %x = tensor.extract %v[] : tensor<f32>
  return
}
