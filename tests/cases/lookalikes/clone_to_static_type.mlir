// expect: bad-layout
// The clone's type is smaller than its source.
func.func @f(%a: memref<?xf32>) -> memref<4xf32> {
  %e = bufferization.clone %a : memref<?xf32> to memref<4xf32>
  return %e : memref<4xf32>
}
func.func @main() {
  %c64 = arith.constant 64 : index
  %a = memref.alloc(%c64) : memref<?xf32>
  %e = call @f(%a) : (memref<?xf32>) -> memref<4xf32>
  memref.dealloc %a : memref<?xf32>
  memref.dealloc %e : memref<4xf32>
  return
}
