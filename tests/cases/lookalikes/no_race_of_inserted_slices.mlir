// expect: safe
func.func @main() {
  %c0 = arith.constant 0 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %t = tensor.empty() : tensor<4xindex>
  %r = scf.forall (%i) in (4) shared_outs(%o = %t) -> tensor<4xindex> {
    %s = tensor.from_elements %i : tensor<1xindex>
    scf.forall.in_parallel { tensor.parallel_insert_slice %s into %o[%i][1][1] : tensor<1xindex> into tensor<4xindex> }
  }
  %n = tensor.extract %r[%c0] : tensor<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
