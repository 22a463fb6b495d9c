// Each op reads only the element that it writes, so reuse-buffers runs the whole chain in one buffer.
func.func @main() {
  %c0 = arith.constant 0 : index
  %two = arith.constant 2.0 : f32
  %a = memref.alloc() : memref<256xf32>
  linalg.fill ins(%two : f32) outs(%a : memref<256xf32>)
  %b = memref.alloc() : memref<256xf32>
  linalg.map { arith.mulf } ins(%a, %a : memref<256xf32>, memref<256xf32>) outs(%b : memref<256xf32>)
  %c = memref.alloc() : memref<256xf32>
  linalg.map { arith.negf } ins(%b : memref<256xf32>) outs(%c : memref<256xf32>)
  %d = memref.alloc() : memref<256xf32>
  linalg.map { arith.addf } ins(%c, %c : memref<256xf32>, memref<256xf32>) outs(%d : memref<256xf32>)
  %first = memref.load %d[%c0] : memref<256xf32>
  vector.print %first : f32
  return
}
