// expect: double-free
// The discardable predicate means nothing.
func.func @f(%n: index) {
  %a = memref.alloc() : memref<4xf32>
  %k = arith.constant 999 : index
  %c0 = arith.constant 0 : index
  %c = arith.cmpi ne, %n, %k : index
  %d = index.cmp eq(%n, %k) {predicate = 1 : i64}
  scf.if %c { memref.dealloc %a : memref<4xf32> }
  %t = arith.constant true
  %nd = arith.xori %d, %t : i1
  scf.if %nd { memref.dealloc %a : memref<4xf32> }
  return
}
