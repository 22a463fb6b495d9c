// One row of a cache is replaced, and the old row is read afterwards, so bufferization copies the whole cache.
// The locations name the lines of key_cache.py.
#call = loc("decode"("key_cache.py":12:23))
#key = loc("project"("key_cache.py":11:10))
#update = loc("cache/update"(callsite("remember"("key_cache.py":5:14) at #call)))
#evict = loc("cache/evict"(callsite("remember"("key_cache.py":6:14) at #call)))
#score = loc("score"("key_cache.py":13:13))
func.func @decode(%cache: tensor<64x16xf32>, %x: tensor<16xf32>, %slot: index) -> (tensor<64xf32>, tensor<f32>) {
  %zero = arith.constant 0.0 : f32
  %for_key = tensor.empty() : tensor<16xf32> loc(#key)
  %key = linalg.map { arith.addf } ins(%x, %x : tensor<16xf32>, tensor<16xf32>) outs(%for_key : tensor<16xf32>) loc(#key)
  %updated = tensor.insert_slice %key into %cache[%slot, 0] [1, 16] [1, 1] : tensor<16xf32> into tensor<64x16xf32> loc(#update)
  %old_row = tensor.extract_slice %cache[%slot, 0] [1, 16] [1, 1] : tensor<64x16xf32> to tensor<16xf32> loc(#evict)
  %sum = tensor.from_elements %zero : tensor<f32> loc(#evict)
  %evicted = linalg.reduce { arith.addf } ins(%old_row : tensor<16xf32>) outs(%sum : tensor<f32>) dimensions = [0] loc(#evict)
  %zeros = tensor.splat %zero : tensor<64xf32> loc(#score)
  %scores = linalg.matvec ins(%updated, %x : tensor<64x16xf32>, tensor<16xf32>) outs(%zeros : tensor<64xf32>) -> tensor<64xf32> loc(#score)
  return %scores, %evicted : tensor<64xf32>, tensor<f32>
}
