// expect: out-of-bounds
// The inner op has sizes of its own.
func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %o: memref<4xf32>) {
  linalg.generic {indexing_maps=[affine_map<(i)->(i)>], iterator_types=["parallel"]} outs(%o : memref<4xf32>) {
  ^bb0(%y: f32):
    linalg.copy ins(%a : memref<?xf32>) outs(%b : memref<?xf32>)
    linalg.yield %y : f32
  }
  return
}
func.func @main() {
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %a = memref.alloc(%c8) : memref<?xf32>
  %b = memref.alloc(%c4) : memref<?xf32>
  %o = memref.alloca() : memref<4xf32>
  call @f(%a, %b, %o) : (memref<?xf32>, memref<?xf32>, memref<4xf32>) -> ()
  memref.dealloc %a : memref<?xf32>
  memref.dealloc %b : memref<?xf32>
  return
}
