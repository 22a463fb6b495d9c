// expect: safe
func.func @f(%out: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c99 = arith.constant 99 : index
  %n = arith.constant 100 : index
  %a = memref.alloc() : memref<8xf32>
  scf.for %i = %c0 to %n step %c1 {
    memref.copy %a, %out : memref<8xf32> to memref<8xf32>
    %e = arith.cmpi eq, %i, %c99 : index
    scf.if %e { memref.dealloc %a : memref<8xf32> }
  }
  return
}
