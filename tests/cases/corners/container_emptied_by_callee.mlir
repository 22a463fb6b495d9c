// expect: refused: may copy elsewhere
// passes: deallocate
module {
  func.func private @move(%in: memref<memref<4xf32>>, %out: memref<memref<4xf32>>) {
    %x = memref.load %in[] : memref<memref<4xf32>>
    memref.store %x, %out[] : memref<memref<4xf32>>
    return
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %out = memref.alloca() : memref<memref<4xf32>>
    scf.for %i = %c0 to %c1 step %c1 {
      %a = memref.alloc() : memref<4xf32>
      linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
      %box = memref.alloca() : memref<memref<4xf32>>
      memref.store %a, %box[] : memref<memref<4xf32>>
      func.call @move(%box, %out) : (memref<memref<4xf32>>, memref<memref<4xf32>>) -> ()
    }
    %b = memref.load %out[] : memref<memref<4xf32>>
    %p713 = memref.load %b[%c0] : memref<4xf32>
    vector.print %p713 : f32
    return
  }
}
