// A leak: the exit that is taken when %valid is false forgets %work.
func.func @checked(%valid: i1) -> i1 {
  %work = memref.alloc() : memref<4xi32>
  cf.cond_br %valid, ^compute, ^fail
^fail:
  return %valid : i1
^compute:
  memref.dealloc %work : memref<4xi32>
  return %valid : i1
}

func.func @main() {
  %false = arith.constant false
  %done = func.call @checked(%false) : (i1) -> i1
  vector.print %done : i1
  return
}
