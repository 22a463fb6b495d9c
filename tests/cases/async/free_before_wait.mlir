// A use after free: the kernel may run after the free.
func.func @f(%v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = gpu.alloc host_shared () : memref<4xf32>
  %t0 = gpu.wait async
  %t = gpu.launch async [%t0] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %v, %a[%c0] : memref<4xf32>
    gpu.terminator
  }
  gpu.dealloc %a : memref<4xf32>
  gpu.wait [%t]
  return
}
