// expect: safe
func.func @f(%n: index, %seed: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %z = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %r, %own = scf.for %i = %c0 to %n step %c1 iter_args(%o = %seed, %f = %z) -> (memref<8xf32>, i32) {
    %a = memref.alloc() : memref<8xf32>
    %e = arith.cmpi ne, %f, %z : i32
    scf.if %e { memref.dealloc %o : memref<8xf32> }
    scf.yield %a, %one : memref<8xf32>, i32
  }
  %e = arith.cmpi ne, %own, %z : i32
  scf.if %e { memref.dealloc %r : memref<8xf32> }
  return
}
