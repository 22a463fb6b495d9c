// expect: frees last
// passes: deallocate
module {
  func.func @f(%h: memref<4xf32>) {
    %t0 = gpu.wait async
    %a, %t1 = gpu.alloc async [%t0] () : memref<4xf32>
    %t2 = gpu.memcpy async [%t1] %a, %h : memref<4xf32>, memref<4xf32>
    gpu.wait [%t2]
    %b, %t3 = gpu.alloc async () : memref<4xf32>
    gpu.wait [%t3]
    return
  }
}
