// A memref load, an affine store and a vector load go through one strided view.
// fold-views-into-accesses points all three at %image itself.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %three = arith.constant 3 : i32
  %nine = arith.constant 9 : i32
  %image = memref.alloc() : memref<4x8xi32>
  linalg.fill ins(%three : i32) outs(%image : memref<4x8xi32>)
  %tile = memref.subview %image[2, 4] [2, 4] [1, 1] : memref<4x8xi32> to memref<2x4xi32, strided<[8, 1], offset: 20>>
  affine.store %nine, %tile[1, 1] : memref<2x4xi32, strided<[8, 1], offset: 20>>
  %one = memref.load %tile[%c1, %c1] : memref<2x4xi32, strided<[8, 1], offset: 20>>
  %row = vector.load %tile[%c1, %c0] : memref<2x4xi32, strided<[8, 1], offset: 20>>, vector<4xi32>
  vector.print %one : i32
  vector.print %row : vector<4xi32>
  return
}
