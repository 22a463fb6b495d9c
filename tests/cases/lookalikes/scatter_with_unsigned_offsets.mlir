// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %on = arith.constant dense<true> : vector<4xi1>
  %vf = arith.constant dense<1.0> : vector<4xf32>
  %z = memref.alloca() : memref<300xf32>
  %s = arith.constant dense<200> : vector<4xui8>
  vector.scatter %z[%c0][%s], %on, %vf : memref<300xf32>, vector<4xui8>, vector<4xi1>, vector<4xf32>
  return
}
