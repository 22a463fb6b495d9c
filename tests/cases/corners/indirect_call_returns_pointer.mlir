// expect: frees last
// passes: deallocate
module {
  func.func private @addr(%a: memref<4xf32>) -> index {
    %p = memref.extract_aligned_pointer_as_index %a : memref<4xf32> -> index
    return %p : index
  }
  func.func @main() {
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %f = constant @addr : (memref<4xf32>) -> index
    %p = call_indirect %f(%a) : (memref<4xf32>) -> index
    %i = arith.index_cast %p : index to i64
    %q = llvm.inttoptr %i : i64 to !llvm.ptr
    %v = llvm.load %q : !llvm.ptr -> f32
    vector.print %v : f32
    return
  }
}
