// No second free may be added.
llvm.func @free(!llvm.ptr)
func.func @main() {
  %a = memref.alloc() : memref<4xi32>
  %i = memref.extract_aligned_pointer_as_index %a : memref<4xi32> -> index
  %j = arith.index_cast %i : index to i64
  %p = llvm.inttoptr %j : i64 to !llvm.ptr
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  return
}
