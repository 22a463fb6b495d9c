// expect: invalid-free
// The callee frees its own copy, which is on the stack.
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func internal @g(%p: !llvm.ptr {llvm.byval = i64}) {
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  llvm.return
}
llvm.func @main() {
  %c16_i64 = llvm.mlir.constant(16 : i64) : i64
  %p = llvm.call @malloc(%c16_i64) : (i64) -> !llvm.ptr
  llvm.call @g(%p) : (!llvm.ptr {llvm.byval = i64}) -> ()
  llvm.return
}
