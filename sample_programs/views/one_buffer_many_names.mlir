// A reshape, a subview and a cast are new names for one allocation, and a write through one shows in all.
// The buffer is freed once, after the last use of any of them.
func.func @corner(%value: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %flat = memref.alloc() : memref<16xi32>
  %grid = memref.expand_shape %flat [[0, 1]] output_shape [4, 4] : memref<16xi32> into memref<4x4xi32>
  %row = memref.subview %grid[2, 0] [1, 4] [1, 1] : memref<4x4xi32> to memref<4xi32, strided<[1], offset: 8>>
  %any = memref.cast %flat : memref<16xi32> to memref<?xi32>
  memref.store %value, %row[%c0] : memref<4xi32, strided<[1], offset: 8>>
  %seen = memref.load %any[%c8] : memref<?xi32>
  return %seen : i32
}

func.func @main() {
  %five = arith.constant 5 : i32
  %seen = func.call @corner(%five) : (i32) -> i32
  vector.print %seen : i32
  return
}
