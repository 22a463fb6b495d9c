// One side of a diamond passes on a new buffer and the other a borrowed one.
// The block where they meet gets a flag, and frees its argument only if it owns it.
func.func @peek(%private: i1, %shared: memref<64xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  cf.cond_br %private, ^copy, ^share
^copy:
  %mine = memref.alloc() : memref<64xi32>
  memref.copy %shared, %mine : memref<64xi32> to memref<64xi32>
  cf.br ^join(%mine : memref<64xi32>)
^share:
  cf.br ^join(%shared : memref<64xi32>)
^join(%data: memref<64xi32>):
  %first = memref.load %data[%c0] : memref<64xi32>
  return %first : i32
}

func.func @main() {
  %true = arith.constant true
  %false = arith.constant false
  %seven = arith.constant 7 : i32
  %table = memref.alloc() : memref<64xi32>
  linalg.fill ins(%seven : i32) outs(%table : memref<64xi32>)
  %copied = func.call @peek(%true, %table) : (i1, memref<64xi32>) -> i32
  %direct = func.call @peek(%false, %table) : (i1, memref<64xi32>) -> i32
  vector.print %copied : i32
  vector.print %direct : i32
  return
}
