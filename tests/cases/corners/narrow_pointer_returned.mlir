// expect: refused: outlives its owner
// passes: deallocate
module {
  func.func @f() -> !llvm.ptr {
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %p = memref.extract_aligned_pointer_as_index %a : memref<4xf32> -> index
    %i = arith.index_cast %p : index to i32
    %q = llvm.inttoptr %i : i32 to !llvm.ptr
    return %q : !llvm.ptr
  }
}
