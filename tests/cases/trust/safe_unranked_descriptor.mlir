// expect: undecided
// The descriptor of %u ends with @put.
func.func private @put(%t: memref<memref<*xf32>>, %a: memref<4xf32>) {
  %u = memref.cast %a : memref<4xf32> to memref<*xf32>
  memref.store %u, %t[] : memref<memref<*xf32>>
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %t = memref.alloca() : memref<memref<*xf32>>
  %a = memref.alloc() : memref<4xf32>
  %one = arith.constant 1.0 : f32
  memref.store %one, %a[%c0] : memref<4xf32>
  call @put(%t, %a) : (memref<memref<*xf32>>, memref<4xf32>) -> ()
  %u = memref.load %t[] : memref<memref<*xf32>>
  %b = memref.cast %u : memref<*xf32> to memref<4xf32>
  %v = memref.load %b[%c0] : memref<4xf32>
  vector.print %v : f32
  memref.dealloc %a : memref<4xf32>
  return
}
