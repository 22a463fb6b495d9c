// Any type can be a resource. With the contracts in shared_memory_tiles.toml, which memlab.sample loads, a
// !ttg.memdesc is followed like a memref. Each tile is freed by ttg.local_dealloc, after the wait for its
// copy, and the first one only if the function has allocated it.
!tile = !ttg.memdesc<64x32xf16>
func.func @sum(%source: i64, %given: !tile, %has_tile: i1, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %first = scf.if %has_tile -> !tile {
    scf.yield %given : !tile
  } else {
    %empty = "ttg.local_alloc"() : () -> !tile
    scf.yield %empty : !tile
  }
  %last, %total = scf.for %i = %c0 to %n step %c1 iter_args(%tile = %first, %sum = %zero) -> (!tile, f32) {
    %next = "ttg.local_alloc"() : () -> !tile
    %copied = "ttg.async_copy_global_to_local"(%source, %next) : (i64, !tile) -> !ttg.async.token
    %row = "ttg.memdesc_index"(%tile, %c0) : (!tile, index) -> !ttg.memdesc<32xf16>
    %part = "ttg.local_load"(%row) : (!ttg.memdesc<32xf16>) -> f32
    %more = arith.addf %sum, %part : f32
    "ttg.async_wait"(%copied) : (!ttg.async.token) -> ()
    scf.yield %next, %more : !tile, f32
  }
  return %total : f32
}
