// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c9 = arith.constant 9 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %cell = memref.alloca() : memref<index>
  memref.store %c0, %cell[] : memref<index>
  %t = bufferization.to_tensor %cell restrict : memref<index> to tensor<index>
  memref.store %c9, %cell[] : memref<index>
  %n = tensor.extract %t[] : tensor<index>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
