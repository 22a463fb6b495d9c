// Leaks %a, whose free belongs after the await.
func.func @main() {
  %c0 = arith.constant 0 : index
  %f = arith.constant 1.0 : f32
  %a = memref.alloc() : memref<8xf32>
  %t = async.execute {
    memref.store %f, %a[%c0] : memref<8xf32>
    async.yield
  }
  async.await %t : !async.token
  return
}
