// expect: out-of-bounds
// The size is 0, also where the shifted number is beyond the signed range.
func.func @f(%x: index) {
  %c0 = arith.constant 0 : index
  %f1 = arith.constant 1.0 : f32
  %k = arith.shrui %x, %c0 : index
  %n = arith.subi %k, %x : index
  %a = memref.alloc(%n) : memref<?xf32>
  %z = arith.cmpi slt, %x, %c0 : index
  scf.if %z {
    memref.store %f1, %a[%c0] : memref<?xf32>
  }
  memref.dealloc %a : memref<?xf32>
  return
}
func.func @main() {
  %cm5 = arith.constant -5 : index
  call @f(%cm5) : (index) -> ()
  return
}
