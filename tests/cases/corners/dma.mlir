// expect: frees last
// passes: deallocate
module {
  func.func @f(%d: memref<4xf32, 1>) {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %tag = memref.alloc() : memref<1xi32>
    memref.dma_start %a[%c0], %d[%c0], %c4, %tag[%c0] : memref<4xf32>, memref<4xf32, 1>, memref<1xi32>
    memref.dma_wait %tag[%c0], %c4 : memref<1xi32>
    return
  }
}
