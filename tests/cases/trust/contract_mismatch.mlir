// The contract in contract_mismatch.toml does not fit the op, which is an error.
func.func @f() {
  %a = memref.alloc() : memref<4xf32>
  %r, %k = "npu.repeat"(%a) ({
  ^bb0(%x: memref<4xf32>):
    "npu.yield"(%x) : (memref<4xf32>) -> ()
  }) : (memref<4xf32>) -> (memref<4xf32>, i32)
  memref.dealloc %r : memref<4xf32>
  return
}
