// The result lowers, and prints 7.
func.func private @pick(%c: i1, %m: memref<4xi32>) -> memref<4xi32> {
  %a = memref.alloc() : memref<4xi32>
  %s = arith.select %c, %a, %m : memref<4xi32>
  return %s : memref<4xi32>
}
func.func @main() {
  %t = arith.constant true
  %c0 = arith.constant 0 : index
  %k = arith.constant 7 : i32
  memref.alloca_scope {
    %m = memref.alloca() : memref<4xi32>
    %r = func.call @pick(%t, %m) : (i1, memref<4xi32>) -> memref<4xi32>
    memref.store %k, %r[%c0] : memref<4xi32>
    %v = memref.load %r[%c0] : memref<4xi32>
    vector.print %v : i32
  }
  return
}
