// expect: safe
// No pass breaks it.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = memref.alloc() : memref<4xf32>
  %lt = arith.cmpi slt, %c0, %c1 : index
  scf.if %lt { memref.dealloc %a : memref<4xf32> }
  return
}
