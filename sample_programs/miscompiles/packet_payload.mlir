// A view that skips a 16-byte header is returned. MLIR's pipeline frees the packet under it, because the
// lowered dealloc compares aligned pointers. packet_payload.asan.txt is ASan's report; memlab's output is safe.
func.func @receive(%urgent: i1, %word: i32) -> memref<4xi32> {
  %c16 = arith.constant 16 : index
  %express = memref.alloc() : memref<32xi8>
  %regular = memref.alloc() : memref<32xi8>
  %packet = arith.select %urgent, %express, %regular : memref<32xi8>
  %payload = memref.view %packet[%c16][] : memref<32xi8> to memref<4xi32>
  linalg.fill ins(%word : i32) outs(%payload : memref<4xi32>)
  return %payload : memref<4xi32>
}

func.func @checksum(%words: memref<4xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  %total = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %zero) -> i32 {
    %word = memref.load %words[%i] : memref<4xi32>
    %more = arith.addi %sum, %word : i32
    scf.yield %more : i32
  }
  return %total : i32
}

func.func @main() {
  %true = arith.constant true
  %seven = arith.constant 7 : i32
  %greeting = memref.alloc() : memref<4xi32>
  linalg.fill ins(%seven : i32) outs(%greeting : memref<4xi32>)
  %expected = func.call @checksum(%greeting) : (memref<4xi32>) -> i32
  %message = func.call @receive(%true, %seven) : (i1, i32) -> memref<4xi32>
  %actual = func.call @checksum(%message) : (memref<4xi32>) -> i32
  vector.print %expected : i32
  vector.print %actual : i32
  return
}
