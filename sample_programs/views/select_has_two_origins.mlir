// %picked is %front or %back, so whether it is %front is unknown until run time. It is never %spare.
func.func @blend(%flip: i1) -> i32 {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %front = memref.alloc() : memref<8xi32>
  %back = memref.alloc() : memref<8xi32>
  %spare = memref.alloc() : memref<4xi32>
  linalg.fill ins(%one : i32) outs(%front : memref<8xi32>)
  linalg.fill ins(%two : i32) outs(%back : memref<8xi32>)
  %picked = arith.select %flip, %back, %front : memref<8xi32>
  %head = memref.subview %picked[0] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1]>>
  memref.copy %head, %spare : memref<4xi32, strided<[1]>> to memref<4xi32>
  %first = memref.load %spare[%c0] : memref<4xi32>
  return %first : i32
}

func.func @main() {
  %true = arith.constant true
  %false = arith.constant false
  %front = func.call @blend(%false) : (i1) -> i32
  %back = func.call @blend(%true) : (i1) -> i32
  vector.print %front : i32
  vector.print %back : i32
  return
}
