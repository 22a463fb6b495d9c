// An iteration keeps either its candidate or the best so far, and the other one dies.
// However long the loop runs, two buffers are enough.
func.func @best(%tries: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %seven = arith.constant 7 : i32
  %start = memref.alloc() : memref<i32>
  memref.store %zero, %start[] : memref<i32>
  %winner = scf.for %i = %zero to %tries step %one iter_args(%best = %start) -> memref<i32> : i32 {
    %candidate = memref.alloc() : memref<i32>
    %square = arith.muli %i, %i : i32
    %score = arith.remui %square, %seven : i32
    memref.store %score, %candidate[] : memref<i32>
    %record = memref.load %best[] : memref<i32>
    %better = arith.cmpi sgt, %score, %record : i32
    %kept = arith.select %better, %candidate, %best : memref<i32>
    scf.yield %kept : memref<i32>
  }
  %result = memref.load %winner[] : memref<i32>
  return %result : i32
}

func.func @main() {
  %ten = arith.constant 10 : i32
  %result = func.call @best(%ten) : (i32) -> i32
  vector.print %result : i32
  return
}
