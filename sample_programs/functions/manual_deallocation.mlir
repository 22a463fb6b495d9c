// A buffer marked bufferization.manual_deallocation is the programmer's to free. The pass frees only %managed.
func.func @main() {
  %c0 = arith.constant 0 : index
  %eight = arith.constant 8 : i32
  %manual = memref.alloc() {bufferization.manual_deallocation} : memref<4xi32>
  %managed = memref.alloc() : memref<4xi32>
  linalg.fill ins(%eight : i32) outs(%manual : memref<4xi32>)
  memref.copy %manual, %managed : memref<4xi32> to memref<4xi32>
  memref.dealloc %manual {bufferization.manual_deallocation} : memref<4xi32>
  %first = memref.load %managed[%c0] : memref<4xi32>
  vector.print %first : i32
  return
}
