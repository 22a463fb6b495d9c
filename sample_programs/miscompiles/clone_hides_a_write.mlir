// The caller writes through a result that is its own argument, and prints 2.
// MLIR's pipeline clones that result, so its output prints 1. memlab's prints 2.
func.func @current(%counter: memref<i32>) -> memref<i32> {
  return %counter : memref<i32>
}

func.func @main() {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %counter = memref.alloc() : memref<i32>
  memref.store %one, %counter[] : memref<i32>
  %alias = func.call @current(%counter) : (memref<i32>) -> memref<i32>
  memref.store %two, %alias[] : memref<i32>
  %count = memref.load %counter[] : memref<i32>
  vector.print %count : i32
  return
}
