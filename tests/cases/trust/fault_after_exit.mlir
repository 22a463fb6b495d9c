// expect: safe
// exit does not return.
func.func private @exit(i32)
func.func @f(%bad: i1) {
  %a = memref.alloc() : memref<8xf32>
  %one = arith.constant 1 : i32
  scf.if %bad { memref.dealloc %a : memref<8xf32>  func.call @exit(%one) : (i32) -> () }
  memref.dealloc %a : memref<8xf32>
  return
}
