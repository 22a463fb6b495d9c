// A cf.switch passes on a heap buffer, a stack buffer or the caller's. MLIR's own pass refuses it.
// memlab gives the block where the cases meet one flag.
func.func @source(%mode: i32, %given: memref<4xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %stack = memref.alloca() : memref<4xi32>
  linalg.fill ins(%mode : i32) outs(%stack : memref<4xi32>)
  cf.switch %mode : i32, [
    default: ^read(%given : memref<4xi32>),
    1: ^read(%stack : memref<4xi32>),
    2: ^allocate
  ]
^allocate:
  %heap = memref.alloc() : memref<4xi32>
  memref.copy %stack, %heap : memref<4xi32> to memref<4xi32>
  cf.br ^read(%heap : memref<4xi32>)
^read(%data: memref<4xi32>):
  %first = memref.load %data[%c0] : memref<4xi32>
  return %first : i32
}

func.func @main() {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %given = memref.alloc() : memref<4xi32>
  linalg.fill ins(%three : i32) outs(%given : memref<4xi32>)
  scf.for %mode = %zero to %three step %one : i32 {
    %first = func.call @source(%mode, %given) : (i32, memref<4xi32>) -> i32
    vector.print %first : i32
  }
  return
}
