// For a log made with --mlir-pretty-debuginfo, the error names that flag.
func.func @main() {
  %c0 = arith.constant 0 : index
  %six = arith.constant 6 : i32
  %other = memref.alloc() : memref<8xi32>
  linalg.fill ins(%six : i32) outs(%other : memref<8xi32>)
  %a = memref.alloc() : memref<2x2xi32>
  linalg.fill ins(%six : i32) outs(%a : memref<2x2xi32>)
  %t = memref.transpose %a (i, j) -> (j, i) : memref<2x2xi32> to memref<2x2xi32, strided<[1, 2]>>
  %v = memref.load %t[%c0, %c0] : memref<2x2xi32, strided<[1, 2]>>
  vector.print %v : i32
  return
}
