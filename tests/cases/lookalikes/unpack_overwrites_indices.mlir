// expect: undecided
// The destination is not the last operand, and no longer holds zeros.
func.func @f(%p: memref<1x?xindex>, %t: index, %a: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %f1 = arith.constant 1.0 : f32
  %o = memref.alloca() : memref<2xindex>
  linalg.fill ins(%c0 : index) outs(%o : memref<2xindex>)
  linalg.unpack %p inner_dims_pos = [0] inner_tiles = [%t] into %o : memref<1x?xindex> -> memref<2xindex>
  %i = memref.load %o[%c0] : memref<2xindex>
  memref.store %f1, %a[%i] : memref<4xf32>
  return
}
