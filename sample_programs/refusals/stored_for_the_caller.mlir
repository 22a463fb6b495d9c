// A new buffer is stored where the caller can reach it. No value is left to own it, so the pass refuses.
func.func @publish(%slot: memref<memref<4xi32>>) {
  %fresh = memref.alloc() : memref<4xi32>
  memref.store %fresh, %slot[] : memref<memref<4xi32>>
  return
}
