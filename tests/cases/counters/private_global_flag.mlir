// expect: safe
memref.global "private" constant @debug : memref<i1> = dense<false>
func.func @f() {
  %g = memref.get_global @debug : memref<i1>
  %d = memref.load %g[] : memref<i1>
  %a = memref.alloc() : memref<8xf32>
  scf.if %d { } else { memref.dealloc %a : memref<8xf32> }
  return
}
