// expect: out-of-bounds
// In eight bits, 200 is -56.
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @main() {
  %c1_i8 = llvm.mlir.constant(1 : i8) : i8
  %c256_i64 = llvm.mlir.constant(256 : i64) : i64
  %p = llvm.call @malloc(%c256_i64) : (i64) -> !llvm.ptr
  %i = llvm.mlir.constant(200 : index) : i8
  %e = llvm.getelementptr %p[%i] : (!llvm.ptr, i8) -> !llvm.ptr, i8
  llvm.store %c1_i8, %e : i8, !llvm.ptr
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  llvm.return
}
