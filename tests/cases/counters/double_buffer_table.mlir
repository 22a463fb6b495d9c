// expect: safe
func.func @f(%n: index, %out: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %t = memref.alloca() : memref<2xmemref<8xf32>>
  %a = memref.alloc() : memref<8xf32>
  %b = memref.alloc() : memref<8xf32>
  memref.store %a, %t[%c0] : memref<2xmemref<8xf32>>
  memref.store %b, %t[%c1] : memref<2xmemref<8xf32>>
  scf.for %i = %c0 to %n step %c1 {
    %m = arith.remui %i, %c2 : index
    %s = memref.load %t[%m] : memref<2xmemref<8xf32>>
    memref.copy %s, %out : memref<8xf32> to memref<8xf32>
  }
  memref.dealloc %a : memref<8xf32>
  memref.dealloc %b : memref<8xf32>
  return
}
