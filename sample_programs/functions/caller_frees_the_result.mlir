// The ABI: arguments are borrowed and results belong to the caller.
// @squared frees nothing, and @main frees all three buffers.
func.func @squared(%input: memref<4xi32>) -> memref<4xi32> {
  %output = memref.alloc() : memref<4xi32>
  linalg.map { arith.muli } ins(%input, %input : memref<4xi32>, memref<4xi32>) outs(%output : memref<4xi32>)
  return %output : memref<4xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %three = arith.constant 3 : i32
  %base = memref.alloc() : memref<4xi32>
  linalg.fill ins(%three : i32) outs(%base : memref<4xi32>)
  %second = func.call @squared(%base) : (memref<4xi32>) -> memref<4xi32>
  %fourth = func.call @squared(%second) : (memref<4xi32>) -> memref<4xi32>
  %first = memref.load %fourth[%c0] : memref<4xi32>
  vector.print %first : i32
  return
}
