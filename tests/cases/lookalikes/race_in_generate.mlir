// expect: undecided
func.func @main() {
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %cell = memref.alloca() : memref<index>
  %t = tensor.generate { ^bb0(%i: index):
    %k = arith.subi %c4, %i : index
    memref.store %k, %cell[] : memref<index>
    tensor.yield %f : f32 } : tensor<4xf32>
  %n = memref.load %cell[] : memref<index>
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
