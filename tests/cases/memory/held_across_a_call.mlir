// The peak is 4 KiB with memlab's pipeline and 8 KiB with MLIR's, which holds %a across the call.
func.func private @layer() -> f32 {
  %c0 = arith.constant 0 : index
  %two = arith.constant 2.0 : f32
  %tmp = memref.alloc() : memref<1024xf32>
  linalg.fill ins(%two : f32) outs(%tmp : memref<1024xf32>)
  %x = memref.load %tmp[%c0] : memref<1024xf32>
  return %x : f32
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %a = memref.alloc() : memref<1024xf32>
  linalg.fill ins(%one : f32) outs(%a : memref<1024xf32>)
  %y = memref.load %a[%c0] : memref<1024xf32>
  vector.print %y : f32
  %x = func.call @layer() : () -> f32
  vector.print %x : f32
  return
}
