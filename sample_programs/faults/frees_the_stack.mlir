// An invalid free: small requests are served from the stack, but %scratch is freed either way.
func.func @scratch(%small: i1) {
  %stack = memref.alloca() : memref<16xi32>
  %scratch = scf.if %small -> memref<16xi32> {
    scf.yield %stack : memref<16xi32>
  } else {
    %heap = memref.alloc() : memref<16xi32>
    scf.yield %heap : memref<16xi32>
  }
  memref.dealloc %scratch : memref<16xi32>
  return
}

func.func @main() {
  %true = arith.constant true
  func.call @scratch(%true) : (i1) -> ()
  return
}
