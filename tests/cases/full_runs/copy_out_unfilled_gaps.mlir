// affine-data-copy-generate copies out elements that it never filled, so 8 becomes an unset value.
func.func @mark(%m: memref<12xi32>) {
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 4 {
    affine.store %one, %m[%i * 3] : memref<12xi32>
  }
  return
}
func.func @main() {
  %c1 = arith.constant 1 : index
  %eight = arith.constant 8 : i32
  %m = memref.alloc() : memref<12xi32>
  linalg.fill ins(%eight : i32) outs(%m : memref<12xi32>)
  func.call @mark(%m) : (memref<12xi32>) -> ()
  %x = memref.load %m[%c1] : memref<12xi32>
  vector.print %x : i32
  memref.dealloc %m : memref<12xi32>
  return
}
