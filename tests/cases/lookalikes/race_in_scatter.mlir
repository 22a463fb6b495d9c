// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %t = arith.constant dense<0> : tensor<4xindex>
  %s = arith.constant dense<[[9],[0]]> : tensor<2x1xindex>
  %w = arith.constant dense<0> : tensor<2x1xindex>
  %r = tensor.scatter %s into %t[%w] scatter_dims([0]) unique : (tensor<2x1xindex>, tensor<4xindex>, tensor<2x1xindex>) -> tensor<4xindex>
  %n = tensor.extract %r[%c0] : tensor<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
