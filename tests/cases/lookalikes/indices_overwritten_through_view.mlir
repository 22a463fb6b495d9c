// expect: undecided
func.func @g(%in: memref<4xi8>, %a: memref<4xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %k = arith.constant 9 : i32
  %v = memref.view %in[%c0][] : memref<4xi8> to memref<1xi32>
  memref.store %k, %v[%c0] : memref<1xi32>
  %l = memref.load %in[%c0] : memref<4xi8>
  %n = arith.index_cast %l : i8 to index
  memref.store %x, %a[%n] : memref<4xf32>
  return
}
