// expect: safe
// passes: deallocate
module {
  func.func @main() {
    %a = memref.alloc() : memref<4xf32>
    %b = memref.realloc %a : memref<4xf32> to memref<2xf32>
    memref.dealloc %b : memref<2xf32>
    return
  }
}
