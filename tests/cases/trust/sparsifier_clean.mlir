// After --sparsifier, nothing leaks.
#Rows = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#Cols = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
func.func @main() {
  %d = arith.constant dense<[[1.0, 0.0, 2.0], [0.0, 0.0, 3.0]]> : tensor<2x3xf64>
  %rows = sparse_tensor.convert %d : tensor<2x3xf64> to tensor<2x3xf64, #Rows>
  %cols = sparse_tensor.convert %rows : tensor<2x3xf64, #Rows> to tensor<2x3xf64, #Cols>
  %n = sparse_tensor.number_of_entries %cols : tensor<2x3xf64, #Cols>
  vector.print %n : index
  bufferization.dealloc_tensor %rows : tensor<2x3xf64, #Rows>
  bufferization.dealloc_tensor %cols : tensor<2x3xf64, #Cols>
  return
}
