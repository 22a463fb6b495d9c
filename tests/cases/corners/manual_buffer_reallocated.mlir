// expect: safe
// passes: deallocate
module {
  func.func @main() {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() {bufferization.manual_deallocation} : memref<2xf32>
    %b = memref.realloc %a {bufferization.manual_deallocation} : memref<2xf32> to memref<4xf32>
    memref.store %f1, %b[%c0] : memref<4xf32>
    %p412 = memref.load %b[%c0] : memref<4xf32>
    vector.print %p412 : f32
    memref.dealloc %b {bufferization.manual_deallocation} : memref<4xf32>
    return
  }
}
