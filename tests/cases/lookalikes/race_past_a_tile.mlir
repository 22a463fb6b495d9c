// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %big = memref.alloca() : memref<8xindex>
  scf.parallel (%i) = (%c0) to (%c2) step (%c1) { %k = arith.subi %c4, %i : index
    %s = memref.subview %big[%i][1][1] : memref<8xindex> to memref<1xindex, strided<[1], offset: ?>>
    %v = vector.broadcast %k : index to vector<2xindex>
    affine.vector_store %v, %s[0] : memref<1xindex, strided<[1], offset: ?>>, vector<2xindex> }
  %n = memref.load %big[%c1] : memref<8xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
