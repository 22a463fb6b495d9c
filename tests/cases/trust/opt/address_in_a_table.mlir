// No free may come before the load through the address.
func.func @main() {
  %c0 = arith.constant 0 : index
  %k = arith.constant 7 : i32
  %t = memref.alloca() : memref<2xindex>
  %a = memref.alloc() : memref<4xi32>
  memref.store %k, %a[%c0] : memref<4xi32>
  %i = memref.extract_aligned_pointer_as_index %a : memref<4xi32> -> index
  linalg.fill ins(%i : index) outs(%t : memref<2xindex>)
  cf.br ^b
^b:
  %l = memref.load %t[%c0] : memref<2xindex>
  %x = arith.index_cast %l : index to i64
  %p = llvm.inttoptr %x : i64 to !llvm.ptr
  %v = llvm.load %p : !llvm.ptr -> i32
  vector.print %v : i32
  return
}
