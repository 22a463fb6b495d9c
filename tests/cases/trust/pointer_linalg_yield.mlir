// Not safe: %a is read through its address after its free.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %o = memref.alloca() : memref<1xindex>
  %a = memref.alloc() : memref<4xi32>
  %i = memref.extract_aligned_pointer_as_index %a : memref<4xi32> -> index
  linalg.generic {indexing_maps = [affine_map<(d) -> (d)>], iterator_types = ["parallel"]} outs(%o : memref<1xindex>) {
  ^bb0(%x: index):
    linalg.yield %i : index
  }
  memref.dealloc %a : memref<4xi32>
  %l = memref.load %o[%c0] : memref<1xindex>
  %j = arith.index_cast %l : index to i64
  %p = llvm.inttoptr %j : i64 to !llvm.ptr
  %v = llvm.load %p : !llvm.ptr -> i32
  vector.print %v : i32
  return
}
