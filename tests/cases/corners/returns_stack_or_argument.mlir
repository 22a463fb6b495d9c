// expect: refused: could tell
// passes: deallocate
module {
  func.func private @p(%c: i1, %x: memref<4xf32>) -> memref<4xf32> {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %s = memref.alloca() : memref<4xf32>
    memref.store %f1, %s[%c0] : memref<4xf32>
    %r = arith.select %c, %s, %x : memref<4xf32>
    return %r : memref<4xf32>
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %f2 = arith.constant 2.000000e+00 : f32
    %f = arith.constant false
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %r = call @p(%f, %a) : (i1, memref<4xf32>) -> memref<4xf32>
    memref.store %f2, %r[%c0] : memref<4xf32>
    %p749 = memref.load %a[%c0] : memref<4xf32>
    vector.print %p749 : f32
    return
  }
}
