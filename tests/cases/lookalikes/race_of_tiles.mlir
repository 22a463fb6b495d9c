// expect: undecided
func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %tab = memref.alloca() : memref<4xindex>
  scf.forall (%i) in (2) {
    %s = memref.subview %tab[%i][2][1] : memref<4xindex> to memref<2xindex, strided<[1], offset: ?>>
    %k = arith.subi %c4, %i : index
    linalg.fill ins(%k : index) outs(%s : memref<2xindex, strided<[1], offset: ?>>)
  }
  %n = memref.load %tab[%c1] : memref<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
