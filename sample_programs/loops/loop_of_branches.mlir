// A loop made of plain branches, which MLIR's own pass refuses. memlab frees each buffer as it is replaced.
func.func @main() {
  %one = arith.constant 1 : i32
  %limit = arith.constant 20 : i32
  %start = memref.alloc() : memref<i32>
  memref.store %one, %start[] : memref<i32>
  cf.br ^test(%start : memref<i32>)
^test(%now: memref<i32>):
  %value = memref.load %now[] : memref<i32>
  %small = arith.cmpi slt, %value, %limit : i32
  cf.cond_br %small, ^grow, ^done
^grow:
  %next = memref.alloc() : memref<i32>
  %twice = arith.addi %value, %value : i32
  memref.store %twice, %next[] : memref<i32>
  cf.br ^test(%next : memref<i32>)
^done:
  vector.print %value : i32
  return
}
