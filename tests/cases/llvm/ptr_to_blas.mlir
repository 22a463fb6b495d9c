// Safe: a pointer is lent to an external function in a loop.
llvm.func @sgemm(!llvm.ptr, i64)
func.func @f(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<8xf32>
  %i = memref.extract_aligned_pointer_as_index %a : memref<8xf32> -> index
  %j = arith.index_cast %i : index to i64
  %p = llvm.inttoptr %j : i64 to !llvm.ptr
  %k = arith.constant 8 : i64
  scf.for %t = %c0 to %n step %c1 { llvm.call @sgemm(%p, %k) : (!llvm.ptr, i64) -> () }
  memref.dealloc %a : memref<8xf32>
  return
}
