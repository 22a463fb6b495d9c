// expect: safe
func.func @f(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %slot = memref.alloca() : memref<memref<8xf32>>
  %a = memref.alloc() : memref<8xf32>
  memref.store %a, %slot[] : memref<memref<8xf32>>
  scf.for %i = %c0 to %n step %c1 {
    %o = memref.load %slot[] : memref<memref<8xf32>>
    %b = memref.alloc() : memref<8xf32>
    memref.copy %o, %b : memref<8xf32> to memref<8xf32>
    memref.dealloc %o : memref<8xf32>
    memref.store %b, %slot[] : memref<memref<8xf32>>
  }
  %l = memref.load %slot[] : memref<memref<8xf32>>
  memref.dealloc %l : memref<8xf32>
  return
}
