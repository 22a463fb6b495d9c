// expect: undecided
func.func private @w(%t: memref<memref<1xindex>>) { %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %x = memref.load %t[] : memref<memref<1xindex>>
  memref.store %c9, %x[%c0] : memref<1xindex>
  return
}
func.func @g(%x: memref<1xindex>, %a: memref<4xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %t = memref.alloca() : memref<memref<1xindex>>
  memref.store %x, %t[] : memref<memref<1xindex>>
  func.call @w(%t) : (memref<memref<1xindex>>) -> ()
  %n = memref.load %x[%c0] : memref<1xindex>
  memref.store %v, %a[%n] : memref<4xf32>
  return
}
