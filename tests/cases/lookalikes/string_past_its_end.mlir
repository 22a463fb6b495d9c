// expect: out-of-bounds
llvm.func @puts(!llvm.ptr) -> i32
llvm.mlir.global internal constant @s("ab")
func.func @main() {
  %p = llvm.mlir.addressof @s : !llvm.ptr
  %q = llvm.getelementptr %p[9] : (!llvm.ptr) -> !llvm.ptr, i8
  %r = llvm.call @puts(%q) : (!llvm.ptr) -> i32
  return
}
