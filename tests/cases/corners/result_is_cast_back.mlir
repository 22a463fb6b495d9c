// expect: safe
// passes: deallocate
module {
  func.func @id(%a: memref<2xf32, strided<[?], offset: ?>>) -> memref<2xf32, strided<[?], offset: ?>> {
    return %a : memref<2xf32, strided<[?], offset: ?>>
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %f2 = arith.constant 2.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f2 : f32) outs(%a : memref<4xf32>)
    %s = memref.subview %a[1] [2] [2] : memref<4xf32> to memref<2xf32, strided<[2], offset: 1>>
    %d = memref.cast %s : memref<2xf32, strided<[2], offset: 1>> to memref<2xf32, strided<[?], offset: ?>>
    %r = call @id(%d) : (memref<2xf32, strided<[?], offset: ?>>) -> memref<2xf32, strided<[?], offset: ?>>
    %w = memref.cast %r : memref<2xf32, strided<[?], offset: ?>> to memref<2xf32, strided<[2], offset: 1>>
    %v = memref.load %w[%c1] : memref<2xf32, strided<[2], offset: 1>>
    vector.print %v : f32
    return
  }
}
