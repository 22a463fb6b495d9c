// expect: undecided
module attributes {gpu.container_module} {
  gpu.module @m { gpu.func @k(%x: memref<4xf32>) kernel attributes {known_block_size = array<i32: 4,1,1>} {
      %i = gpu.thread_id x
      %v = memref.load %x[%i] : memref<4xf32>
      gpu.return
    }
  }
  func.func @go(%x: memref<4xf32>) {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    gpu.launch_func @m::@k blocks in (%c1,%c1,%c1) threads in (%c8,%c1,%c1) args(%x : memref<4xf32>)
    return
  }
}
