// expect: 1509949441
func.func @main() {
  %l = arith.constant 9007199791611905 : i64
  %f = arith.sitofp %l : i64 to f32
  %b = arith.bitcast %f : f32 to i32
  vector.print %b : i32
  return
}
