// expect: refused: keeps a reference
// passes: deallocate
#map = affine_map<(d0) -> (d0)>
module {
  func.func @f(%out: memref<2xmemref<4xf32>>) {
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%out : memref<2xmemref<4xf32>>) {
    ^bb0(%o: memref<4xf32>):
      linalg.yield %a : memref<4xf32>
    }
    return
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %box = memref.alloca() : memref<2xmemref<4xf32>>
    call @f(%box) : (memref<2xmemref<4xf32>>) -> ()
    %b = memref.load %box[%c0] : memref<2xmemref<4xf32>>
    %p789 = memref.load %b[%c0] : memref<4xf32>
    vector.print %p789 : f32
    return
  }
}
