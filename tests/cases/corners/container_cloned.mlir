// expect: refused: may copy elsewhere
// passes: deallocate
module {
  func.func @mk() -> memref<memref<4xf32>> {
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %box = memref.alloc() : memref<memref<4xf32>>
    memref.store %a, %box[] : memref<memref<4xf32>>
    %c = bufferization.clone %box : memref<memref<4xf32>> to memref<memref<4xf32>>
    return %c : memref<memref<4xf32>>
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %box = call @mk() : () -> memref<memref<4xf32>>
    %b = memref.load %box[] : memref<memref<4xf32>>
    %p752 = memref.load %b[%c0] : memref<4xf32>
    vector.print %p752 : f32
    return
  }
}
