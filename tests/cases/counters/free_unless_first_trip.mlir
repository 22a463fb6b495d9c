// expect: safe
func.func @double(%steps: index, %seed: memref<4xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %steps step %c1 iter_args(%old = %seed) -> (memref<4xi32>) {
    %new = memref.alloc() : memref<4xi32>
    linalg.add ins(%old, %old : memref<4xi32>, memref<4xi32>) outs(%new : memref<4xi32>)
    %m = arith.cmpi ne, %i, %c0 : index
    scf.if %m {
      memref.dealloc %old : memref<4xi32>
    }
    scf.yield %new : memref<4xi32>
  }
  %first = memref.load %last[%c0] : memref<4xi32>
  %r = arith.cmpi sgt, %steps, %c0 : index
  scf.if %r {
    memref.dealloc %last : memref<4xi32>
  }
  return %first : i32
}
