// expect: refused: may copy elsewhere
// passes: deallocate
module {
  func.func @fill(%out: memref<1xmemref<4xf32>>) {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %box = memref.alloca() : memref<1xmemref<4xf32>>
    memref.store %a, %box[%c0] : memref<1xmemref<4xf32>>
    memref.copy %box, %out : memref<1xmemref<4xf32>> to memref<1xmemref<4xf32>>
    return
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %box = memref.alloca() : memref<1xmemref<4xf32>>
    call @fill(%box) : (memref<1xmemref<4xf32>>) -> ()
    %b = memref.load %box[%c0] : memref<1xmemref<4xf32>>
    %p793 = memref.load %b[%c0] : memref<4xf32>
    vector.print %p793 : f32
    return
  }
}
