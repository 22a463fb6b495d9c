// expect: refused: returns gpu memory
// passes: deallocate
module {
  func.func private @mk() -> memref<4xf32> {
    %a = gpu.alloc  () : memref<4xf32>
    return %a : memref<4xf32>
  }
  func.func @main() {
    %f = constant @mk : () -> memref<4xf32>
    %r = call_indirect %f() : () -> memref<4xf32>
    return
  }
}
