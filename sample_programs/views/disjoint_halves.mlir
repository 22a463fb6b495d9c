// Two views that share no element are still one allocation: freeing either would free both.
func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %whole = memref.alloc() : memref<8xi32>
  %left = memref.subview %whole[0] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1]>>
  %right = memref.subview %whole[4] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1], offset: 4>>
  linalg.fill ins(%one : i32) outs(%left : memref<4xi32, strided<[1]>>)
  linalg.fill ins(%two : i32) outs(%right : memref<4xi32, strided<[1], offset: 4>>)
  %a = memref.load %left[%c0] : memref<4xi32, strided<[1]>>
  %b = memref.load %right[%c0] : memref<4xi32, strided<[1], offset: 4>>
  vector.print %a : i32
  vector.print %b : i32
  return
}
