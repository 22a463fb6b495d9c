// Safe: the host frees the buffer that the task gives it.
func.func @main() {
  %h = memref.alloc() : memref<4xf32>
  %c0 = arith.constant 0 : index
  %t:2 = "async.execute"() ({
    %b = memref.alloc() : memref<4xf32>
    "async.yield"(%b) : (memref<4xf32>) -> ()
  }) {operandSegmentSizes = array<i32: 0, 0>} : () -> (!async.token, !async.value<memref<4xf32>>)
  %r = "async.await"(%t#1) : (!async.value<memref<4xf32>>) -> memref<4xf32>
  memref.dealloc %r : memref<4xf32>
  memref.dealloc %h : memref<4xf32>
  return
}
