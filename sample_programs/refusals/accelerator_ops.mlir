// The passes refuse ops whose effects are unknown. With the contracts in accelerator_ops.toml, which
// memlab.sample loads, the scratch buffer is freed by the accelerator's own npu.free.
func.func @layer(%input: memref<64xf32>, %output: memref<32xf32>) {
  %scratch = "npu.alloc"() : () -> memref<64xf32>
  "npu.relu"(%input, %scratch) : (memref<64xf32>, memref<64xf32>) -> ()
  %half = "npu.window"(%scratch) : (memref<64xf32>) -> memref<32xf32>
  "npu.relu"(%half, %output) : (memref<32xf32>, memref<32xf32>) -> ()
  return
}
