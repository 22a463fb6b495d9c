// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %big = arith.constant 1.0e20 : f32
  %t = arith.constant dense<[9.0, 1.0e20, -1.0e20]> : tensor<3xf32>
  %z = arith.constant 0.0 : f32
  %r = scf.parallel (%i) = (%c0) to (%c3) step (%c1) init(%z) -> f32 {
    %x = tensor.extract %t[%i] : tensor<3xf32>
    scf.reduce(%x : f32) { ^bb0(%p: f32, %q: f32): %s = arith.addf %p, %q : f32
      scf.reduce.return %s : f32
    }
  }
  %w = arith.fptosi %r : f32 to i32
  %n = arith.index_cast %w : i32 to index
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
