// expect: undecided
module attributes {gpu.container_module} {
  gpu.module @m { gpu.func @k(%x: memref<4xf32>) kernel {
      %c0 = arith.constant 0 : index
      %c9 = arith.constant 9 : index
      %cell = memref.alloca() : memref<index>
      %w = memref.cast %cell : memref<index> to memref<index>
      memref.store %c0, %cell[] : memref<index>
      memref.store %c9, %w[] : memref<index>
      %i = memref.load %cell[] : memref<index>
      %v = memref.load %x[%i] : memref<4xf32>
      gpu.return
    }
  }
  func.func @go(%x: memref<4xf32>) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @m::@k blocks in (%c1,%c1,%c1) threads in (%c1,%c1,%c1) args(%x : memref<4xf32>)
    return
  }
}
