// After --sparsifier with the runtime library, there is no fault.
#CSR = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed) }>
func.func @main() {
  %d = arith.constant dense<[[1.0,0.0,2.0],[0.0,0.0,3.0],[4.0,0.0,0.0]]> : tensor<3x3xf64>
  %x = arith.constant dense<[1.0,2.0,3.0]> : tensor<3xf64>
  %z = arith.constant 0.0 : f64
  %c0 = arith.constant 0 : index
  %A = sparse_tensor.convert %d : tensor<3x3xf64> to tensor<3x3xf64, #CSR>
  %e = tensor.empty() : tensor<3xf64>
  %y0 = linalg.fill ins(%z : f64) outs(%e : tensor<3xf64>) -> tensor<3xf64>
  %y = linalg.matvec ins(%A, %x : tensor<3x3xf64, #CSR>, tensor<3xf64>) outs(%y0 : tensor<3xf64>) -> tensor<3xf64>
  %v = tensor.extract %y[%c0] : tensor<3xf64>
  vector.print %v : f64
  bufferization.dealloc_tensor %A : tensor<3x3xf64, #CSR>
  bufferization.dealloc_tensor %y : tensor<3xf64>
  return
}
