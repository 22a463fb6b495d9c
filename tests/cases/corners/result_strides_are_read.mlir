// expect: safe
// passes: deallocate
module {
  func.func @id(%a: memref<2xf32, strided<[?], offset: ?>>) -> memref<2xf32, strided<[?], offset: ?>> {
    return %a : memref<2xf32, strided<[?], offset: ?>>
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %f2 = arith.constant 2.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    memref.store %f2, %a[%c2] : memref<4xf32>
    %s = memref.subview %a[%c0] [2] [%c2] : memref<4xf32> to memref<2xf32, strided<[?], offset: ?>>
    %r = call @id(%s) : (memref<2xf32, strided<[?], offset: ?>>) -> memref<2xf32, strided<[?], offset: ?>>
    %b, %o, %sz, %st = memref.extract_strided_metadata %r : memref<2xf32, strided<[?], offset: ?>> -> memref<f32>, index, index, index
    vector.print %st : index
    %w = memref.reinterpret_cast %b to offset: [0], sizes: [4], strides: [1] : memref<f32> to memref<4xf32>
    %v = memref.load %w[%c2] : memref<4xf32>
    vector.print %v : f32
    return
  }
}
