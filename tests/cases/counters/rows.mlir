// expect: safe
func.func @f(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = memref.alloc(%n) : memref<?xmemref<8xf32>>
  scf.for %i = %c0 to %n step %c1 { %a = memref.alloc() : memref<8xf32>  memref.store %a, %t[%i] : memref<?xmemref<8xf32>> }
  scf.for %i = %c0 to %n step %c1 { %a = memref.load %t[%i] : memref<?xmemref<8xf32>>  memref.dealloc %a : memref<8xf32> }
  memref.dealloc %t : memref<?xmemref<8xf32>>
  return
}
