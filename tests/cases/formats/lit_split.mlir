// The first part is skipped, and the second has a double free.
func.func @bad(%a: memref<4xf32>) {
  // expected-error@+1 {{incorrect number of indices}}
  %v = memref.load %a[] : memref<4xf32>
  return
}
// -----
func.func @df() {
  %a = memref.alloc() : memref<4xf32>
  memref.dealloc %a : memref<4xf32>
  memref.dealloc %a : memref<4xf32>
  return
}
