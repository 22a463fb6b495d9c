// expect: safe
// The callee writes to its own copy of the flag.
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func internal @g(%p: !llvm.ptr {llvm.byval = i64}) {
  %c1_i64 = llvm.mlir.constant(1 : i64) : i64
  llvm.store %c1_i64, %p : i64, !llvm.ptr
  llvm.return
}
llvm.func @main() {
  %c0_i64 = llvm.mlir.constant(0 : i64) : i64
  %c16_i64 = llvm.mlir.constant(16 : i64) : i64
  %c1_i64 = llvm.mlir.constant(1 : i64) : i64
  %k = llvm.alloca %c1_i64 x i64 : (i64) -> !llvm.ptr
  llvm.store %c0_i64, %k : i64, !llvm.ptr
  %p = llvm.call @malloc(%c16_i64) : (i64) -> !llvm.ptr
  llvm.call @g(%k) : (!llvm.ptr {llvm.byval = i64}) -> ()
  %v = llvm.load %k : !llvm.ptr -> i64
  %z = llvm.icmp "eq" %v, %c0_i64 : i64
  llvm.cond_br %z, ^a, ^b
^a:
  llvm.call @free(%p) : (!llvm.ptr) -> ()
  llvm.br ^b
^b:
  llvm.return
}
