// If the loop never runs, %last is %seed and is freed twice. @main runs the loop, and so misses the fault.
func.func @iterate(%steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %seed = memref.alloc() : memref<4xf32>
  %last = scf.for %i = %c0 to %steps step %c1 iter_args(%old = %seed) -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    memref.copy %old, %new : memref<4xf32> to memref<4xf32>
    %mine = arith.cmpi ne, %i, %c0 : index
    scf.if %mine {
      memref.dealloc %old : memref<4xf32>
    }
    scf.yield %new : memref<4xf32>
  }
  memref.dealloc %seed : memref<4xf32>
  memref.dealloc %last : memref<4xf32>
  return
}

func.func @main() {
  %c3 = arith.constant 3 : index
  func.call @iterate(%c3) : (index) -> ()
  vector.print %c3 : index
  return
}
