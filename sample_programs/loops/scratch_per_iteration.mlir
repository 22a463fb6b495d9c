// A buffer that no iteration passes on is freed inside the loop, so the peak does not grow with the trip count.
func.func @sum_of_squares(%n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %total = scf.for %i = %zero to %n step %one iter_args(%sum = %zero) -> i32 : i32 {
    %cell = memref.alloc() : memref<i32>
    %square = arith.muli %i, %i : i32
    memref.store %square, %cell[] : memref<i32>
    %read = memref.load %cell[] : memref<i32>
    %more = arith.addi %sum, %read : i32
    scf.yield %more : i32
  }
  return %total : i32
}

func.func @main() {
  %ten = arith.constant 10 : i32
  %total = func.call @sum_of_squares(%ten) : (i32) -> i32
  vector.print %total : i32
  return
}
