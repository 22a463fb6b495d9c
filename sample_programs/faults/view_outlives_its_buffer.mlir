// A use after free: %buffer is freed after its own last use, but its view %tail is read later.
func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %buffer = memref.alloc() : memref<8xi32>
  %tail = memref.subview %buffer[4] [4] [1] : memref<8xi32> to memref<4xi32, strided<[1], offset: 4>>
  linalg.fill ins(%one : i32) outs(%buffer : memref<8xi32>)
  memref.dealloc %buffer : memref<8xi32>
  %first = memref.load %tail[%c0] : memref<4xi32, strided<[1], offset: 4>>
  vector.print %first : i32
  return
}
