// expect: undecided
func.func @main() {
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %src = arith.constant dense<[9,0]> : tensor<2xindex>
  %o = tensor.empty() : tensor<index>
  %r = linalg.generic {indexing_maps=[affine_map<(i)->(i)>,affine_map<(i)->()>],iterator_types=["parallel"]} ins(%src: tensor<2xindex>) outs(%o: tensor<index>) {
  ^bb0(%x: index, %y: index):
    linalg.yield %x : index
  } -> tensor<index>
  %n = tensor.extract %r[] : tensor<index>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
