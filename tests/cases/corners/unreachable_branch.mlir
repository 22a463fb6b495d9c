// expect: safe
// passes: deallocate
module {
  func.func @f(%a: memref<4xf32>, %c: i1) {
    %n = memref.alloc() : memref<4xf32>
    cf.cond_br %c, ^bb2(%a : memref<4xf32>), ^bb2(%n : memref<4xf32>)
  ^bb1:  // no predecessors
    cf.br ^bb2(%a : memref<4xf32>)
  ^bb2(%x: memref<4xf32>):  // 3 preds: ^bb0, ^bb0, ^bb1
    return
  }
}
