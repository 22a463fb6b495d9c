// blame and reduce run the pipeline that this file holds.
module {
  func.func @f() {
    %alloc = memref.alloc() : memref<4xf32>
    cf.br ^bb1
  ^bb1:  // 2 preds: ^bb0, ^bb1
    cf.br ^bb1
  }
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(cse, ownership-based-buffer-deallocation{private-function-dynamic-ownership=false})",
      disable_threading: false,
      verify_each: true
    }
  }
#-}
