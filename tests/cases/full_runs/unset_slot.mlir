// An uninitialized read: the second counter on the stack is never set, and decides a branch.
func.func @report(%counts: memref<2xi32>) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %count = memref.load %counts[%c1] : memref<2xi32>
  %any = arith.cmpi ne, %count, %zero : i32
  scf.if %any {
    vector.print %zero : i32
  }
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %counts = memref.alloca() : memref<2xi32>
  memref.store %zero, %counts[%c0] : memref<2xi32>
  func.call @report(%counts) : (memref<2xi32>) -> ()
  return
}
