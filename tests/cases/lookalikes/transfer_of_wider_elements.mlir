// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %z = memref.alloca() : memref<4xi8>
  %p = arith.constant 0 : i8
  %v = vector.transfer_read %z[%c0], %p {in_bounds=[true]} : memref<4xi8>, vector<4xi32>
  return
}
