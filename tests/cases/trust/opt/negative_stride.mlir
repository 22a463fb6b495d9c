// Flattened, it stays in bounds and prints 3.
func.func private @get(%m: memref<2x3xi32, strided<[?, ?], offset: ?>>) -> i32 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %v = memref.load %m[%c1, %c2] : memref<2x3xi32, strided<[?, ?], offset: ?>>
  return %v : i32
}
memref.global "private" @g : memref<2x3xi32> = dense<[[1,2,3],[4,5,6]]>
func.func @main() {
  %g = memref.get_global @g : memref<2x3xi32>
  %r = memref.subview %g[1, 0][2, 3][-1, 1] : memref<2x3xi32> to memref<2x3xi32, strided<[-3, 1], offset: 3>>
  %d = memref.cast %r : memref<2x3xi32, strided<[-3, 1], offset: 3>> to memref<2x3xi32, strided<[?, ?], offset: ?>>
  %v = call @get(%d) : (memref<2x3xi32, strided<[?, ?], offset: ?>>) -> i32
  vector.print %v : i32
  return
}
