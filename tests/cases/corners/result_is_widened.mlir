// expect: safe
// passes: deallocate
module {
  func.func @id(%a: memref<2xf32>) -> memref<2xf32> {
    return %a : memref<2xf32>
  }
  func.func @main() {
    %c2 = arith.constant 2 : index
    %f2 = arith.constant 2.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f2 : f32) outs(%a : memref<4xf32>)
    %s = memref.reinterpret_cast %a to offset: [0], sizes: [2], strides: [1] : memref<4xf32> to memref<2xf32>
    %r = call @id(%s) : (memref<2xf32>) -> memref<2xf32>
    %w = memref.reinterpret_cast %r to offset: [0], sizes: [4], strides: [1] : memref<2xf32> to memref<4xf32>
    %v = memref.load %w[%c2] : memref<4xf32>
    vector.print %v : f32
    return
  }
}
