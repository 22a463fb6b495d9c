// Not safe: free is given the aligned pointer in place of the allocated one.
llvm.func @free(!llvm.ptr)
func.func @make() -> memref<5xf32> {
  %one = arith.constant 1.0 : f32
  %m = memref.alloc() {alignment = 4096} : memref<5xf32>
  linalg.fill ins(%one : f32) outs(%m : memref<5xf32>)
  return %m : memref<5xf32>
}
func.func @main() {
  %m = func.call @make() : () -> memref<5xf32>
  %at = memref.extract_aligned_pointer_as_index %m : memref<5xf32> -> index
  %bits = arith.index_cast %at : index to i64
  %p = llvm.inttoptr %bits : i64 to !llvm.ptr
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  return
}
