// expect: out-of-bounds
// As an index, true is -1.
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @main() {
  %c1_i8 = llvm.mlir.constant(1 : i8) : i8
  %c8_i64 = llvm.mlir.constant(8 : i64) : i64
  %true = llvm.mlir.constant(true) : i1
  %p = llvm.call @malloc(%c8_i64) : (i64) -> !llvm.ptr
  %e = llvm.getelementptr %p[%true] : (!llvm.ptr, i1) -> !llvm.ptr, i8
  llvm.store %c1_i8, %e : i8, !llvm.ptr
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  llvm.return
}
