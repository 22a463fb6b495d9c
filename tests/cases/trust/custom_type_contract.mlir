// The contracts in custom_type_contract.toml are about values that are no buffers, which is an error.
func.func @k() {
  %a = "ttg.local_alloc"() : () -> !ttg.memdesc<64x32xf16>
  "ttg.local_dealloc"(%a) : (!ttg.memdesc<64x32xf16>) -> ()
  %v = "ttg.local_load"(%a) : (!ttg.memdesc<64x32xf16>) -> tensor<64x32xf16>
  "ttg.local_dealloc"(%a) : (!ttg.memdesc<64x32xf16>) -> ()
  return
}
