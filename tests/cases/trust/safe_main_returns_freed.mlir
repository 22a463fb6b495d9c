// expect: use-after-free
func.func @main() -> memref<8xf32> { %a = memref.alloc() : memref<8xf32>  memref.dealloc %a : memref<8xf32>  return %a : memref<8xf32> }
