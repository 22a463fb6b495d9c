// expect: undecided
memref.global "private" constant @g : memref<index> = dense<0>
func.func @main() {
  %c9 = arith.constant 9 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %g = memref.get_global @g : memref<index>
  memref.store %c9, %g[] : memref<index>
  %n = memref.load %g[] : memref<index>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
