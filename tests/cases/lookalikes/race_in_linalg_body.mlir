// expect: undecided
func.func @main() {
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %cell = memref.alloca() : memref<index>
  %o = memref.alloca() : memref<4xf32>
  linalg.generic {indexing_maps=[affine_map<(i)->(i)>],iterator_types=["parallel"]} outs(%o: memref<4xf32>) {
  ^bb0(%y: f32):
    %i = linalg.index 0 : index
    %k = arith.subi %c4, %i : index
    memref.store %k, %cell[] : memref<index>
    linalg.yield %f : f32
  }
  %n = memref.load %cell[] : memref<index>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
