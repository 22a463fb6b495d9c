// expect: safe
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %tab = memref.alloca() : memref<4xindex>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) { memref.store %i, %tab[%i] : memref<4xindex> }
  %n = memref.load %tab[%c3] : memref<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
