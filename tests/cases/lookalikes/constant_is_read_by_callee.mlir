// expect: safe
memref.global "private" constant @g : memref<4xf32> = dense<0.0>
func.func private @k(%x: memref<4xf32>, %y: memref<4xf32>) {
  linalg.add ins(%x, %x : memref<4xf32>, memref<4xf32>) outs(%y : memref<4xf32>)
  return
}
func.func @main() {
  %a = memref.alloca() : memref<4xf32>
  %g = memref.get_global @g : memref<4xf32>
  func.call @k(%g, %a) : (memref<4xf32>, memref<4xf32>) -> ()
  return
}
