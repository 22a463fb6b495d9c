// expect: undecided
memref.global "private" constant @g : memref<index> = dense<0>
func.func @main() {
  %c9 = arith.constant 9 : index
  %f = arith.constant 1.0 : f32
  %cell = memref.alloca() : memref<index>
  %g = memref.get_global @g : memref<index>
  %u = arith.cmpf oeq, %f, %f : f32
  %h = arith.select %u, %g, %cell : memref<index>
  memref.store %c9, %h[] : memref<index>
  return
}
