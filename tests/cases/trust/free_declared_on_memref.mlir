// Not safe: C's free and memref.dealloc both free %a.
func.func private @free(memref<4xf32>)
func.func @main() {
  %a = memref.alloc() : memref<4xf32>
  call @free(%a) : (memref<4xf32>) -> ()
  memref.dealloc %a : memref<4xf32>
  return
}
