// expect: refused: keeps a reference
// passes: deallocate
module {
  memref.global "private" @g : memref<index> = uninitialized
  func.func private @keep(%p: index) {
    %g = memref.get_global @g : memref<index>
    memref.store %p, %g[] : memref<index>
    return
  }
  func.func private @f() {
    %f1 = arith.constant 1.000000e+00 : f32
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %p = memref.extract_aligned_pointer_as_index %a : memref<4xf32> -> index
    call @keep(%p) : (index) -> ()
    return
  }
  func.func @main() {
    call @f() : () -> ()
    %g = memref.get_global @g : memref<index>
    %p = memref.load %g[] : memref<index>
    %i = arith.index_cast %p : index to i64
    %q = llvm.inttoptr %i : i64 to !llvm.ptr
    %v = llvm.load %q : !llvm.ptr -> f32
    vector.print %v : f32
    return
  }
}
