// expect: convert-vector-to-scf puts allocas in the loop (native: ASan stack-overflow)
func.func @double_tiles(%m: memref<16x64xf32>, %rounds: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0.0 : f32
  scf.for %r = %c0 to %rounds step %c1 {
    %t = vector.transfer_read %m[%c0, %c0], %pad {in_bounds = [true, true]} : memref<16x64xf32>, vector<16x64xf32>
    %u = arith.addf %t, %t : vector<16x64xf32>
    vector.transfer_write %u, %m[%c0, %c0] {in_bounds = [true, true]} : vector<16x64xf32>, memref<16x64xf32>
  }
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %n = arith.constant 3000 : index
  %z = arith.constant 0.0 : f32
  %m = memref.alloc() : memref<16x64xf32>
  linalg.fill ins(%z : f32) outs(%m : memref<16x64xf32>)
  func.call @double_tiles(%m, %n) : (memref<16x64xf32>, index) -> ()
  %x = memref.load %m[%c0, %c0] : memref<16x64xf32>
  vector.print %x : f32
  memref.dealloc %m : memref<16x64xf32>
  return
}
