// %a must not be written after it is cloned. Prints 6 and 3.
func.func @make() -> memref<4xi32> {
  %c0 = arith.constant 0 : index
  %three = arith.constant 3 : i32
  %a = memref.alloc() : memref<4xi32>
  linalg.fill ins(%three : i32) outs(%a : memref<4xi32>)
  %c = bufferization.clone %a : memref<4xi32> to memref<4xi32>
  %b = memref.alloc() : memref<4xi32>
  linalg.add ins(%a, %a : memref<4xi32>, memref<4xi32>) outs(%b : memref<4xi32>)
  %x = memref.load %b[%c0] : memref<4xi32>
  vector.print %x : i32
  return %c : memref<4xi32>
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c = call @make() : () -> memref<4xi32>
  %y = memref.load %c[%c0] : memref<4xi32>
  vector.print %y : i32
  return
}
