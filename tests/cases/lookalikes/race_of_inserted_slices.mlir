// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %t = tensor.empty() : tensor<1xindex>
  %r = scf.forall (%i) in (4) shared_outs(%o = %t) -> tensor<1xindex> {
    %k = arith.subi %c4, %i : index
    %s = tensor.from_elements %k : tensor<1xindex>
    scf.forall.in_parallel { tensor.parallel_insert_slice %s into %o[0][1][1] : tensor<1xindex> into tensor<1xindex> }
  }
  %n = tensor.extract %r[%c0] : tensor<1xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
