// expect: undecided
func.func @main() {
  %c0 = arith.constant 0 : index
  %v = ub.poison : tensor<?xf32>
  %x = tensor.extract %v[%c0] : tensor<?xf32>
  return
}
