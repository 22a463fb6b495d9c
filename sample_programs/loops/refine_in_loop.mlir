// The loop borrows %seed, which is read after it, and owns each buffer that replaces it.
// Deallocation gives the loop an ownership flag, and needs no run-time alias check.
func.func @refine(%steps: index, %input: memref<256xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %seed = memref.alloc() : memref<256xf32>
  memref.copy %input, %seed : memref<256xf32> to memref<256xf32>
  %last = scf.for %i = %c0 to %steps step %c1 iter_args(%prev = %seed) -> memref<256xf32> {
    %next = memref.alloc() : memref<256xf32>
    linalg.map { arith.addf } ins(%prev, %input : memref<256xf32>, memref<256xf32>) outs(%next : memref<256xf32>)
    scf.yield %next : memref<256xf32>
  }
  %head = memref.subview %last[0] [4] [1] : memref<256xf32> to memref<4xf32, strided<[1]>>
  %first = memref.load %head[%c0] : memref<4xf32, strided<[1]>>
  %start = memref.load %seed[%c0] : memref<256xf32>
  %gain = arith.subf %first, %start : f32
  return %gain : f32
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant 1.0 : f32
  %ones = memref.alloc() : memref<256xf32>
  linalg.fill ins(%one : f32) outs(%ones : memref<256xf32>)
  %none = func.call @refine(%c0, %ones) : (index, memref<256xf32>) -> f32
  %three = func.call @refine(%c3, %ones) : (index, memref<256xf32>) -> f32
  vector.print %none : f32
  vector.print %three : f32
  return
}
