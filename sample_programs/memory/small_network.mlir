// Three layers with a skip connection. Freeing at the end of the block holds every activation at once;
// early frees and reuse each lower the peak, and an arena leaves one allocation.
func.func @infer(%input: memref<16xf32>, %w1: memref<64x16xf32>, %w2: memref<64x64xf32>,
                 %w3: memref<16x64xf32>, %output: memref<16xf32>) {
  %zero = arith.constant 0.0 : f32
  %hidden = memref.alloc() : memref<64xf32>
  linalg.fill ins(%zero : f32) outs(%hidden : memref<64xf32>)
  linalg.matvec ins(%w1, %input : memref<64x16xf32>, memref<16xf32>) outs(%hidden : memref<64xf32>)
  %skip = memref.alloc() : memref<64xf32>
  linalg.map { math.absf } ins(%hidden : memref<64xf32>) outs(%skip : memref<64xf32>)
  %deep = memref.alloc() : memref<64xf32>
  linalg.fill ins(%zero : f32) outs(%deep : memref<64xf32>)
  linalg.matvec ins(%w2, %skip : memref<64x64xf32>, memref<64xf32>) outs(%deep : memref<64xf32>)
  %active = memref.alloc() : memref<64xf32>
  linalg.map { math.absf } ins(%deep : memref<64xf32>) outs(%active : memref<64xf32>)
  %joined = memref.alloc() : memref<64xf32>
  linalg.map { arith.addf } ins(%active, %skip : memref<64xf32>, memref<64xf32>) outs(%joined : memref<64xf32>)
  linalg.fill ins(%zero : f32) outs(%output : memref<16xf32>)
  linalg.matvec ins(%w3, %joined : memref<16x64xf32>, memref<64xf32>) outs(%output : memref<16xf32>)
  return
}

memref.global "private" constant @input : memref<16xf32> = dense<1.0>
memref.global "private" constant @w1 : memref<64x16xf32> = dense<-0.25>
memref.global "private" constant @w2 : memref<64x64xf32> = dense<0.125>
memref.global "private" constant @w3 : memref<16x64xf32> = dense<0.5>

func.func @main() {
  %c0 = arith.constant 0 : index
  %input = memref.get_global @input : memref<16xf32>
  %w1 = memref.get_global @w1 : memref<64x16xf32>
  %w2 = memref.get_global @w2 : memref<64x64xf32>
  %w3 = memref.get_global @w3 : memref<16x64xf32>
  %output = memref.alloca() : memref<16xf32>
  func.call @infer(%input, %w1, %w2, %w3, %output)
      : (memref<16xf32>, memref<64x16xf32>, memref<64x64xf32>, memref<16x64xf32>, memref<16xf32>) -> ()
  %score = memref.load %output[%c0] : memref<16xf32>
  vector.print %score : f32
  return
}
