// expect: out-of-bounds
// The size is 1, though the maximum is beyond the signed range.
func.func @f(%x: index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %cm1 = arith.constant -1 : index
  %f1 = arith.constant 1.0 : f32
  %neg = arith.cmpi slt, %x, %cm1 : index
  scf.if %neg {
    %y = arith.addi %x, %c1 : index
    %m = arith.maxui %x, %y : index
    %n = arith.subi %m, %x : index
    %a = memref.alloc(%n) : memref<?xf32>
    memref.store %f1, %a[%c2] : memref<?xf32>
    memref.dealloc %a : memref<?xf32>
  }
  return
}
func.func @main() {
  %cm5 = arith.constant -5 : index
  call @f(%cm5) : (index) -> ()
  return
}
