// A public function must not return its argument, so that path gets a clone.
// With return-policy=assert it gets an assertion instead, which fails when %double is false.
func.func @scaled(%double: i1, %input: memref<4xi32>) -> memref<4xi32> {
  %result = scf.if %double -> memref<4xi32> {
    %twice = memref.alloc() : memref<4xi32>
    linalg.map { arith.addi } ins(%input, %input : memref<4xi32>, memref<4xi32>) outs(%twice : memref<4xi32>)
    scf.yield %twice : memref<4xi32>
  } else {
    scf.yield %input : memref<4xi32>
  }
  return %result : memref<4xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %false = arith.constant false
  %four = arith.constant 4 : i32
  %input = memref.alloc() : memref<4xi32>
  linalg.fill ins(%four : i32) outs(%input : memref<4xi32>)
  %same = func.call @scaled(%false, %input) : (i1, memref<4xi32>) -> memref<4xi32>
  %first = memref.load %same[%c0] : memref<4xi32>
  vector.print %first : i32
  return
}
