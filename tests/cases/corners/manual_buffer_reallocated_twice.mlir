// expect: safe
// passes: deallocate
module {
  func.func @main() {
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %a = memref.alloc(%c4) {bufferization.manual_deallocation} : memref<?xf32>
    %b = memref.realloc %a(%c2) : memref<?xf32> to memref<?xf32>
    %c = memref.realloc %b(%c4) : memref<?xf32> to memref<?xf32>
    memref.dealloc %c {bufferization.manual_deallocation} : memref<?xf32>
    return
  }
}
