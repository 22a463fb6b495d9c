// All callers of a private function are known, so it needs no clone: it returns an ownership flag as well.
func.func private @scaled(%double: i1, %input: memref<4xi32>) -> memref<4xi32> {
  %result = scf.if %double -> memref<4xi32> {
    %twice = memref.alloc() : memref<4xi32>
    linalg.map { arith.addi } ins(%input, %input : memref<4xi32>, memref<4xi32>) outs(%twice : memref<4xi32>)
    scf.yield %twice : memref<4xi32>
  } else {
    scf.yield %input : memref<4xi32>
  }
  return %result : memref<4xi32>
}

func.func @first(%double: i1, %input: memref<4xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %data = func.call @scaled(%double, %input) : (i1, memref<4xi32>) -> memref<4xi32>
  %first = memref.load %data[%c0] : memref<4xi32>
  return %first : i32
}

func.func @main() {
  %true = arith.constant true
  %false = arith.constant false
  %four = arith.constant 4 : i32
  %input = memref.alloc() : memref<4xi32>
  linalg.fill ins(%four : i32) outs(%input : memref<4xi32>)
  %doubled = func.call @first(%true, %input) : (i1, memref<4xi32>) -> i32
  %plain = func.call @first(%false, %input) : (i1, memref<4xi32>) -> i32
  vector.print %doubled : i32
  vector.print %plain : i32
  return
}
