// expect: refused: keeps a reference
// passes: deallocate
module {
  memref.global "private" @g : memref<memref<4xf32>> = uninitialized
  func.func private @keep(%a: memref<4xf32>) {
    %g = memref.get_global @g : memref<memref<4xf32>>
    memref.store %a, %g[] : memref<memref<4xf32>>
    return
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %f = constant @keep : (memref<4xf32>) -> ()
    call_indirect %f(%a) : (memref<4xf32>) -> ()
    %g = memref.get_global @g : memref<memref<4xf32>>
    %b = memref.load %g[] : memref<memref<4xf32>>
    %p630 = memref.load %b[%c0] : memref<4xf32>
    vector.print %p630 : f32
    return
  }
}
