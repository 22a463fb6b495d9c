// expect: safe
// passes: deallocate
module {
  func.func @f(%c: i1, %o: tensor<4xf32>) -> f32 {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    cf.cond_br %c, ^bb1, ^bb2(%o : tensor<4xf32>)
  ^bb1:  // pred: ^bb0
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %t = bufferization.to_tensor %a restrict : memref<4xf32> to tensor<4xf32>
    cf.br ^bb2(%t : tensor<4xf32>)
  ^bb2(%x: tensor<4xf32>):  // 2 preds: ^bb0, ^bb1
    %e = tensor.extract %x[%c0] : tensor<4xf32>
    return %e : f32
  }
}
