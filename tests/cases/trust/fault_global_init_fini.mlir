// expect: undecided
// @fini frees what @init left in a global.
memref.global "private" @cache : memref<memref<8xf32>> = uninitialized
memref.global "private" @ready : memref<i1> = dense<false>
func.func @init() {
  %g = memref.get_global @cache : memref<memref<8xf32>>
  %a = memref.alloc() : memref<8xf32>
  memref.store %a, %g[] : memref<memref<8xf32>>
  return
}
func.func @fini() {
  %g = memref.get_global @cache : memref<memref<8xf32>>
  %a = memref.load %g[] : memref<memref<8xf32>>
  memref.dealloc %a : memref<8xf32>
  return
}
func.func @main() { call @init() : () -> ()  call @fini() : () -> ()  return }
