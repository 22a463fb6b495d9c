// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %tab = memref.alloca() : memref<4xindex>
  memref.store %c9, %tab[%c0] : memref<4xindex>
  memref.store %c0, %tab[%c1] : memref<4xindex>
  memref.store %c0, %tab[%c2] : memref<4xindex>
  %x = memref.subview %tab[0][2][1] : memref<4xindex> to memref<2xindex, strided<[1]>>
  %y = memref.subview %tab[1][2][1] : memref<4xindex> to memref<2xindex, strided<[1], offset: 1>>
  memref.copy %x, %y : memref<2xindex, strided<[1]>> to memref<2xindex, strided<[1], offset: 1>>
  %n = memref.load %tab[%c2] : memref<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
