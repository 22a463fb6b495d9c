// Each iteration replaces its buffer. The first one is the caller's and all later ones are the loop's.
// MLIR's ownership pass leaves run-time alias checks here, which origin analysis then removes.
func.func @double(%steps: index, %seed: memref<4xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %steps step %c1 iter_args(%old = %seed) -> memref<4xi32> {
    %new = memref.alloc() : memref<4xi32>
    linalg.map { arith.addi } ins(%old, %old : memref<4xi32>, memref<4xi32>) outs(%new : memref<4xi32>)
    scf.yield %new : memref<4xi32>
  }
  %first = memref.load %last[%c0] : memref<4xi32>
  return %first : i32
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %one = arith.constant 1 : i32
  %seed = memref.alloc() : memref<4xi32>
  linalg.fill ins(%one : i32) outs(%seed : memref<4xi32>)
  %never = func.call @double(%c0, %seed) : (index, memref<4xi32>) -> i32
  %often = func.call @double(%c5, %seed) : (index, memref<4xi32>) -> i32
  vector.print %never : i32
  vector.print %often : i32
  return
}
