// expect: use-after-free
// The first trip ends the alloca that the second stores to.
llvm.func @f(%n: i64) {
  %c0_i64 = llvm.mlir.constant(0 : i64) : i64
  %c1_i64 = llvm.mlir.constant(1 : i64) : i64
  %s = llvm.intr.stacksave : !llvm.ptr
  %o = llvm.alloca %c1_i64 x i64 : (i64) -> !llvm.ptr
  llvm.br ^h(%c0_i64 : i64)
^h(%i: i64):
  %g = llvm.icmp "slt" %i, %n : i64
  llvm.cond_br %g, ^b, ^e
^b:
  llvm.store %c1_i64, %o : i64, !llvm.ptr
  llvm.intr.stackrestore %s : !llvm.ptr
  %j = llvm.add %i, %c1_i64 : i64
  llvm.br ^h(%j : i64)
^e:
  llvm.return
}
