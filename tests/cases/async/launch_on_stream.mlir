// Leaks %a, whose free belongs after the stream is synchronised.
module attributes {gpu.container_module} {
gpu.module @k { gpu.func @k(%a: memref<4xf32>) kernel { gpu.return } }
func.func private @mgpuStreamSynchronize(!llvm.ptr)
func.func @f(%s: !llvm.ptr) {
  %c1 = arith.constant 1 : index
  %a = memref.alloc() : memref<4xf32>
  gpu.launch_func <%s : !llvm.ptr> @k::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%a : memref<4xf32>)
  call @mgpuStreamSynchronize(%s) : (!llvm.ptr) -> ()
  return
}
}
