// expect: safe
func.func @main() {
  %c3 = arith.constant 3 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %tab = memref.alloca() : memref<4xindex>
  scf.forall (%i) in (2) {
    %o = affine.apply affine_map<(d) -> (d * 2)>(%i)
    %s = memref.subview %tab[%o][2][1] : memref<4xindex> to memref<2xindex, strided<[1], offset: ?>>
    linalg.fill ins(%i : index) outs(%s : memref<2xindex, strided<[1], offset: ?>>)
  }
  %n = memref.load %tab[%c3] : memref<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
