// Not safe: gpu.spmv reads the freed %v through %m.
func.func @f(%p0: memref<?xindex>, %c0: memref<?xindex>, %v0: memref<?xf64>, %n: index, %x: !gpu.sparse.dntensor_handle, %y: !gpu.sparse.dntensor_handle, %w: memref<?xi8>) {
  %v = memref.alloc(%n) : memref<?xf64>
  %t0 = gpu.wait async
  %m, %t1 = gpu.create_csr async [%t0] %n, %n, %n, %p0, %c0, %v0 : memref<?xindex>, memref<?xindex>, memref<?xf64>
  %t2 = gpu.set_csr_pointers async [%t1] %m, %p0, %c0, %v : memref<?xindex>, memref<?xindex>, memref<?xf64>
  gpu.wait [%t2]
  memref.dealloc %v : memref<?xf64>
  %t3 = gpu.wait async
  %t4 = gpu.spmv async [%t3] %m, %x, %y, %w : memref<?xi8> into f64
  gpu.wait [%t4]
  return
}
