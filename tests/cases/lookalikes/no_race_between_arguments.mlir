// expect: safe
func.func private @k(%x: memref<4xindex>, %y: memref<4xindex>) {
  linalg.copy ins(%x : memref<4xindex>) outs(%y : memref<4xindex>)
  memref.copy %x, %y : memref<4xindex> to memref<4xindex>
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %tab = memref.alloca() : memref<4xindex>
  %o = memref.alloca() : memref<4xindex>
  linalg.fill ins(%c1 : index) outs(%tab : memref<4xindex>)
  func.call @k(%tab, %o) : (memref<4xindex>, memref<4xindex>) -> ()
  %n = memref.load %o[%c0] : memref<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
