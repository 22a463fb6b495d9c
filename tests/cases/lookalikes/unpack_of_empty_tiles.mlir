// expect: out-of-bounds
func.func @main() {
  %c1 = arith.constant 1 : index
  %z = arith.subi %c1, %c1 : index
  %t = tensor.empty(%z) : tensor<4x?xf32>
  %o = tensor.empty() : tensor<4xf32>
  %r = linalg.unpack %t inner_dims_pos=[0] inner_tiles=[%z] into %o : tensor<4x?xf32> -> tensor<4xf32>
  return
}
