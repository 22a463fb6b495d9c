// Two buffers swap roles in every iteration. The loop allocates nothing, so both are freed after it.
func.func @swap(%steps: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %ping = memref.alloc() : memref<4xi32>
  %pong = memref.alloc() : memref<4xi32>
  linalg.fill ins(%one : i32) outs(%ping : memref<4xi32>)
  %result, %spare = scf.for %i = %c0 to %steps step %c1 iter_args(%from = %ping, %into = %pong)
      -> (memref<4xi32>, memref<4xi32>) {
    linalg.map { arith.addi } ins(%from, %from : memref<4xi32>, memref<4xi32>) outs(%into : memref<4xi32>)
    scf.yield %into, %from : memref<4xi32>, memref<4xi32>
  }
  %first = memref.load %result[%c0] : memref<4xi32>
  return %first : i32
}

func.func @main() {
  %c3 = arith.constant 3 : index
  %first = func.call @swap(%c3) : (index) -> i32
  vector.print %first : i32
  return
}
