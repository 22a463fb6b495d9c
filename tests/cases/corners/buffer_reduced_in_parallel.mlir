// expect: refused: cannot be followed
// passes: deallocate
module {
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %f2 = arith.constant 2.000000e+00 : f32
    %init = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%init : memref<4xf32>)
    %r = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init (%init) -> memref<4xf32> {
      %n = memref.alloc() : memref<4xf32>
      linalg.fill ins(%f2 : f32) outs(%n : memref<4xf32>)
      scf.reduce(%n : memref<4xf32>) {
      ^bb0(%l: memref<4xf32>, %rr: memref<4xf32>):
        scf.reduce.return %l : memref<4xf32>
      }
    }
    %p434 = memref.load %r[%c0] : memref<4xf32>
    vector.print %p434 : f32
    return
  }
}
