// expect: safe
// Only the lowest 64 bits of the index count.
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @main() {
  %c1_i8 = llvm.mlir.constant(1 : i8) : i8
  %c8_i64 = llvm.mlir.constant(8 : i64) : i64
  %p = llvm.call @malloc(%c8_i64) : (i64) -> !llvm.ptr
  %i = llvm.mlir.constant(18446744073709551617 : i128) : i128
  %e = llvm.getelementptr %p[%i] : (!llvm.ptr, i128) -> !llvm.ptr, i8
  llvm.store %c1_i8, %e : i8, !llvm.ptr
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  llvm.return
}
