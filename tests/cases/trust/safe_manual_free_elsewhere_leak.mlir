// expect: leak
// The arguments of @f may alias, whatever @unrelated frees.
func.func @unrelated() {
  %m = memref.alloc() {bufferization.manual_deallocation} : memref<4xf32>
  memref.dealloc %m {bufferization.manual_deallocation} : memref<4xf32>
  return
}
func.func @f(%in: memref<4xf32>, %out: memref<4xf32>) {
  %p = memref.extract_aligned_pointer_as_index %in : memref<4xf32> -> index
  %q = memref.extract_aligned_pointer_as_index %out : memref<4xf32> -> index
  %same = arith.cmpi eq, %p, %q : index
  scf.if %same {
    %tmp = memref.alloc() : memref<4xf32>
    memref.copy %in, %tmp : memref<4xf32> to memref<4xf32>
  }
  return
}
