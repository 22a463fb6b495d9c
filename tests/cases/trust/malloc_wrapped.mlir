// Not safe: %m is read after its memory is freed.
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
func.func @main() {
  %n = llvm.mlir.constant(16 : i64) : i64
  %z = llvm.mlir.constant(0 : i64) : i64
  %p = llvm.call @malloc(%n) : (i64) -> !llvm.ptr
  %u = llvm.mlir.poison : !llvm.struct<(ptr, ptr, i64)>
  %s0 = llvm.insertvalue %p, %u[0] : !llvm.struct<(ptr, ptr, i64)>
  %s1 = llvm.insertvalue %p, %s0[1] : !llvm.struct<(ptr, ptr, i64)>
  %s2 = llvm.insertvalue %z, %s1[2] : !llvm.struct<(ptr, ptr, i64)>
  %m = builtin.unrealized_conversion_cast %s2 : !llvm.struct<(ptr, ptr, i64)> to memref<i32>
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  %v = memref.load %m[] : memref<i32>
  vector.print %v : i32
  return
}
