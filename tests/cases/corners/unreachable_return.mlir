// expect: safe
// passes: deallocate
module {
  func.func private @p(%a: memref<4xf32>, %c: i1) -> memref<4xf32> {
    cf.cond_br %c, ^bb1, ^bb2
  ^bb1:  // pred: ^bb0
    %n = memref.alloc() : memref<4xf32>
    return %n : memref<4xf32>
  ^bb2:  // pred: ^bb0
    return %a : memref<4xf32>
  ^bb3:  // no predecessors
    return %a : memref<4xf32>
  }
  func.func @f(%a: memref<4xf32>, %c: i1) {
    %r = call @p(%a, %c) : (memref<4xf32>, i1) -> memref<4xf32>
    return
  }
}
