// expect: refused: cannot be proved safe
// passes: deallocate
module {
  func.func private @wrap(memref<4xf32>) -> !llvm.ptr
  func.func private @use(!llvm.ptr)
  func.func @f() {
    %a = memref.alloc() : memref<4xf32>
    %p = call @wrap(%a) : (memref<4xf32>) -> !llvm.ptr
    call @use(%p) : (!llvm.ptr) -> ()
    return
  }
}
