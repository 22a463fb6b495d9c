// expect: refused: outlives its owner
// passes: deallocate
module {
  func.func @f() -> !gpu.async.token {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    %t = gpu.launch async blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%u, %v, %w) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      memref.store %f1, %a[%c0] : memref<4xf32>
      gpu.terminator
    }
    return %t : !gpu.async.token
  }
}
