// A function with two exits has to free %work on the way to each.
func.func @checked(%valid: i1, %value: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %error = arith.constant -1 : i32
  %work = memref.alloc() : memref<4xi32>
  linalg.fill ins(%value : i32) outs(%work : memref<4xi32>)
  cf.cond_br %valid, ^compute, ^fail
^fail:
  return %error : i32
^compute:
  %result = memref.load %work[%c0] : memref<4xi32>
  return %result : i32
}

func.func @main() {
  %true = arith.constant true
  %false = arith.constant false
  %six = arith.constant 6 : i32
  %good = func.call @checked(%true, %six) : (i1, i32) -> i32
  %bad = func.call @checked(%false, %six) : (i1, i32) -> i32
  vector.print %good : i32
  vector.print %bad : i32
  return
}
