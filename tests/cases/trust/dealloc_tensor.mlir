// A use after free: the tensor is read after dealloc_tensor.
func.func @main() {
  %c0 = arith.constant 0 : index
  %t = bufferization.alloc_tensor() : tensor<4xf32>
  bufferization.dealloc_tensor %t : tensor<4xf32>
  %v = tensor.extract %t[%c0] : tensor<4xf32>
  vector.print %v : f32
  bufferization.dealloc_tensor %t : tensor<4xf32>
  return
}
