// A select decides which of two buffers is returned, and so which is freed.
// Its condition tells them apart: no clone and no pointer comparison is needed.
func.func @choose(%high: i1) -> memref<4xi32> {
  %one = arith.constant 1 : i32
  %nine = arith.constant 9 : i32
  %ones = memref.alloc() : memref<4xi32>
  %nines = memref.alloc() : memref<4xi32>
  linalg.fill ins(%one : i32) outs(%ones : memref<4xi32>)
  linalg.fill ins(%nine : i32) outs(%nines : memref<4xi32>)
  %chosen = arith.select %high, %nines, %ones : memref<4xi32>
  return %chosen : memref<4xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %false = arith.constant false
  %high = func.call @choose(%true) : (i1) -> memref<4xi32>
  %low = func.call @choose(%false) : (i1) -> memref<4xi32>
  %a = memref.load %high[%c0] : memref<4xi32>
  %b = memref.load %low[%c0] : memref<4xi32>
  vector.print %a : i32
  vector.print %b : i32
  return
}
