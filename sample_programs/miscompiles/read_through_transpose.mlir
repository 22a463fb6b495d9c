// Up to IREE 3.11 and LLVM 22, MLIR's optimize-allocation-liveness does not know that a transpose is a view,
// and frees %matrix before it is read. memlab's early-frees waits for the read.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %six = arith.constant 6 : i32
  %matrix = memref.alloc() : memref<2x3xi32>
  linalg.fill ins(%six : i32) outs(%matrix : memref<2x3xi32>)
  %flipped = memref.transpose %matrix (i, j) -> (j, i) : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
  %corner = memref.load %flipped[%c2, %c0] : memref<3x2xi32, strided<[1, 3]>>
  vector.print %corner : i32
  return
}
