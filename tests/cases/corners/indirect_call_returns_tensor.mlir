// expect: safe
// passes: deallocate
module {
  func.func private @t(%a: memref<4xf32>) -> tensor<4xf32> {
    %t = bufferization.to_tensor %a restrict : memref<4xf32> to tensor<4xf32>
    return %t : tensor<4xf32>
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %f = constant @t : (memref<4xf32>) -> tensor<4xf32>
    %t = call_indirect %f(%a) : (memref<4xf32>) -> tensor<4xf32>
    %e = tensor.extract %t[%c0] : tensor<4xf32>
    vector.print %e : f32
    return
  }
}
