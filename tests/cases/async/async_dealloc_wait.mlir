// Safe: the free is ordered after %t1.
func.func @f(%h: memref<4xf32>) {
  %t0 = gpu.wait async
  %d, %ta = gpu.alloc async [%t0] () : memref<4xf32>
  %t1 = gpu.memcpy async [%ta] %h, %d : memref<4xf32>, memref<4xf32>
  %t2 = gpu.dealloc async [%t1] %d : memref<4xf32>
  gpu.wait [%t1, %t2]
  return
}
