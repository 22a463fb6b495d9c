// expect: out-of-bounds
func.func @main() {
  %on = arith.constant dense<true> : vector<4xi1>
  %vf = arith.constant dense<1.0> : vector<4xf32>
  %z = memref.alloca() : memref<f32>
  %s = vector.step : vector<4xindex>
  vector.scatter %z[][%s], %on, %vf : memref<f32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
  return
}
