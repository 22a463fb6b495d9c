// bufferization.dealloc frees each listed buffer unless it is retained, and says who now owns what is retained.
// Here it frees whichever buffer was not chosen, and its result is true.
func.func @keep_one(%left: i1) -> i1 {
  %true = arith.constant true
  %a = memref.alloc() : memref<4xi32>
  %b = memref.alloc() : memref<4xi32>
  %chosen = arith.select %left, %a, %b : memref<4xi32>
  %owned = bufferization.dealloc (%a, %b : memref<4xi32>, memref<4xi32>) if (%true, %true)
                                 retain (%chosen : memref<4xi32>)
  bufferization.dealloc (%chosen : memref<4xi32>) if (%owned)
  return %owned : i1
}

func.func @main() {
  %true = arith.constant true
  %owned = func.call @keep_one(%true) : (i1) -> i1
  vector.print %owned : i1
  return
}
