// expect: wrong-result at one-shot-bufferize (native: 12 12 12 becomes 12 14 16; fixed in 19 and 22, so the .log is made up)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %ten = arith.constant 10 : i32
  %step = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %e = tensor.empty() : tensor<4xi32>
  %base = linalg.fill ins(%ten : i32) outs(%e : tensor<4xi32>) -> tensor<4xi32>
  scf.for %i = %c0 to %c3 step %c1 {
    %sum = linalg.add ins(%base, %step : tensor<4xi32>, tensor<4xi32>) outs(%e : tensor<4xi32>) -> tensor<4xi32>
    %x = tensor.extract %sum[%c1] : tensor<4xi32>
    vector.print %x : i32
  }
  return
}
