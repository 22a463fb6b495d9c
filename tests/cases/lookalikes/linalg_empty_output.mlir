// expect: out-of-bounds
// MLIR's verifier compares no size of 0.
func.func @main() {
  %f1 = arith.constant 1.0 : f32
  %a = memref.alloc() : memref<64xf32>
  %b = memref.alloc() : memref<0xf32>
  linalg.fill ins(%f1 : f32) outs(%a : memref<64xf32>)
  linalg.generic {indexing_maps=[affine_map<(i)->(i)>,affine_map<(i)->(i)>], iterator_types=["parallel"]} ins(%a : memref<64xf32>) outs(%b : memref<0xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  }
  memref.dealloc %a : memref<64xf32>
  memref.dealloc %b : memref<0xf32>
  return
}
