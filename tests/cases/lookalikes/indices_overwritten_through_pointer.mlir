// expect: undecided
func.func @g(%in: memref<4xi64>, %a: memref<4xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %k = arith.constant 9 : i64
  %p = memref.extract_aligned_pointer_as_index %in : memref<4xi64> -> index
  %q = arith.index_cast %p : index to i64
  %r = llvm.inttoptr %q : i64 to !llvm.ptr
  llvm.store %k, %r : i64, !llvm.ptr
  %l = memref.load %in[%c0] : memref<4xi64>
  %n = arith.index_cast %l : i64 to index
  memref.store %x, %a[%n] : memref<4xf32>
  return
}
