// expect: safe
llvm.func @calloc(i64, i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
func.func @main() {
  %f = arith.constant 1.0 : f32
  %k = arith.constant -2 : i64
  %p = llvm.call @calloc(%k, %k) : (i64, i64) -> !llvm.ptr
  llvm.store %f, %p : f32, !llvm.ptr
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  return
}
