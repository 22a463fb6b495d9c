// expect: safe
// passes: reuse-buffers
module {
  func.func @f() {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    affine.for %j = 0 to 2 {
      %b = memref.alloc() : memref<4xf32>
      linalg.fill ins(%f1 : f32) outs(%b : memref<4xf32>)
      %k = memref.alloc() : memref<2x2xf32>
      %d = memref.dim %k, %c0 : memref<2x2xf32>
      affine.for %i = 0 to %d {
        affine.store %f1, %k[%i, %i] : memref<2x2xf32>
      }
    }
    return
  }
}
