// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloca() : memref<4xf32>
  %z = memref.alloca() : memref<f32>
  scf.parallel (%i) = (%c0) to (%c4) step (%c1) { %k = arith.subi %c4, %i : index
    %j = arith.index_cast %k : index to i32
    %x = arith.sitofp %j : i32 to f32
    memref.store %x, %z[] : memref<f32> }
  %y = memref.load %z[] : memref<f32>
  %w = arith.fptosi %y : f32 to i32
  %n = arith.index_cast %w : i32 to index
  memref.store %f, %a[%n] : memref<4xf32>
  return
}
