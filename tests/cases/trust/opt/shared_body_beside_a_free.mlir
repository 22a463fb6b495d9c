// Once @main calls the shared body, nobody calls @pick, which must then obey the ABI.
func.func private @pick(%c: i1, %m: memref<4xi32>) -> memref<4xi32> {
  %a = memref.alloc() : memref<4xi32>
  %s = arith.select %c, %a, %m : memref<4xi32>
  return %s : memref<4xi32>
}
func.func @main(%c: i1, %k: i32) {
  %own = memref.alloc() : memref<4xi32>
  %r = call @pick(%c, %own) : (i1, memref<4xi32>) -> memref<4xi32>
  affine.store %k, %r[0] : memref<4xi32>
  memref.dealloc %own : memref<4xi32>
  return
}
