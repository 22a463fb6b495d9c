// expect: safe
// passes: deallocate
module {
  func.func @f(%a: memref<4xf32>, %c: i1) {
    %r = scf.execute_region -> memref<4xf32> {
      cf.cond_br %c, ^bb1, ^bb2
    ^bb1:  // pred: ^bb0
      %n = memref.alloc() : memref<4xf32>
      scf.yield %n : memref<4xf32>
    ^bb2:  // pred: ^bb0
      scf.yield %a : memref<4xf32>
    ^bb3:  // no predecessors
      scf.yield %a : memref<4xf32>
    }
    return
  }
}
