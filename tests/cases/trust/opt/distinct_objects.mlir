// %a and %b must stay separate allocations.
func.func @work(%i: index, %j: index) -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %a = memref.alloc() : memref<64xi32>
  %b = memref.alloc() : memref<64xi32>
  %x, %y = memref.distinct_objects %a, %b : memref<64xi32>, memref<64xi32>
  memref.store %one, %y[%i] : memref<64xi32>
  memref.store %one, %x[%i] : memref<64xi32>
  memref.store %two, %x[%j] : memref<64xi32>
  %v = memref.load %x[%i] : memref<64xi32>
  %w = memref.load %y[%i] : memref<64xi32>
  %s = arith.addi %v, %w : i32
  return %s : i32
}
