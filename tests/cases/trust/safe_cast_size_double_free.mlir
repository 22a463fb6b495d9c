// expect: double-free
// The cast says nothing of the size on other paths.
func.func @f(%n: index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c100 = arith.constant 100 : index
  %a = memref.alloc(%n) : memref<?xf32>
  %is4 = arith.cmpi eq, %n, %c4 : index
  scf.if %is4 {
    %s = memref.cast %a : memref<?xf32> to memref<4xf32>
    %t = memref.cast %s : memref<4xf32> to memref<?xf32>
  }
  %d = memref.dim %a, %c0 : memref<?xf32>
  %big = arith.cmpi ugt, %d, %c100 : index
  scf.if %big {
    memref.dealloc %a : memref<?xf32>
  }
  memref.dealloc %a : memref<?xf32>
  return
}
