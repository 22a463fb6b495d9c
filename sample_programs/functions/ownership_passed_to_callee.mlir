// A buffer is lent to a private function, which returns a fresh one. The caller frees both.
// An old rule also handed the callee the ownership of its argument, and so freed %input twice:
// memlab.diagnose.replay_unsound_ownership(program) shows how.
func.func private @doubled(%source: memref<4xi32>) -> memref<4xi32> {
  %result = memref.alloc() : memref<4xi32>
  linalg.map { arith.addi } ins(%source, %source : memref<4xi32>, memref<4xi32>) outs(%result : memref<4xi32>)
  return %result : memref<4xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %seven = arith.constant 7 : i32
  %input = memref.alloc() : memref<4xi32>
  linalg.fill ins(%seven : i32) outs(%input : memref<4xi32>)
  %output = func.call @doubled(%input) : (memref<4xi32>) -> memref<4xi32>
  %first = memref.load %output[%c0] : memref<4xi32>
  vector.print %first : i32
  return
}
