// expect: never in place
// passes: reuse-buffers
module {
  func.func @main() {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %b = memref.alloc() : memref<4xf32>
    %x, %y = memref.distinct_objects %a, %b : memref<4xf32>, memref<4xf32>
    linalg.add ins(%x, %x : memref<4xf32>, memref<4xf32>) outs(%y : memref<4xf32>)
    %p398 = memref.load %y[%c0] : memref<4xf32>
    vector.print %p398 : f32
    return
  }
}
