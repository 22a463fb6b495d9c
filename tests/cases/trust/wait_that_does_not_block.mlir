// Not safe: gpu.wait async blocks nothing, so the copy may outlast %h.
func.func @main() {
  %h = memref.alloc() : memref<4xf32>
  %d = gpu.alloc () : memref<4xf32>
  %t0 = gpu.wait async
  %t2 = gpu.memcpy async [%t0] %d, %h : memref<4xf32>, memref<4xf32>
  %t3 = gpu.wait async [%t2]
  memref.dealloc %h : memref<4xf32>
  gpu.dealloc %d : memref<4xf32>
  return
}
