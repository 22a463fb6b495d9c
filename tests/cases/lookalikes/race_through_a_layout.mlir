// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %tab = memref.alloca() : memref<4xindex>
  %o = memref.reinterpret_cast %tab to offset: [0], sizes: [2], strides: [%c0] : memref<4xindex> to memref<2xindex, strided<[?]>>
  linalg.generic {indexing_maps=[affine_map<(i)->(i)>],iterator_types=["parallel"]} outs(%o: memref<2xindex, strided<[?]>>) {
  ^bb0(%y: index):
    %i = linalg.index 0 : index
    %k = arith.subi %c4, %i : index
    linalg.yield %k : index
  }
  %n = memref.load %tab[%c0] : memref<4xindex>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
