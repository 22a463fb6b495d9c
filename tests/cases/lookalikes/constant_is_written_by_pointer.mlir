// expect: undecided
llvm.mlir.global internal constant @k(0 : i64) : i64
func.func @main() {
  %one = arith.constant 1 : i64
  %p = llvm.mlir.addressof @k : !llvm.ptr
  llvm.store %one, %p : i64, !llvm.ptr
  return
}
