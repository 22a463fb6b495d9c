// expect: wrong-result at sparsification-and-bufferization (native on 22: 21 becomes 66)
func.func @bump(%seed: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %zero = arith.constant 0 : i32
  %five = arith.constant 5 : i32
  %r = scf.for %i = %c0 to %c6 step %c1 iter_args(%total = %zero) -> i32 {
    %pair = tensor.from_elements %seed, %seed : tensor<2xi32>
    %k = arith.remui %i, %c2 : index
    %old = tensor.extract %pair[%k] : tensor<2xi32>
    %new = arith.addi %old, %five : i32
    %changed = tensor.insert %new into %pair[%k] : tensor<2xi32>
    %j = arith.divui %i, %c6 : index
    %got = tensor.extract %changed[%j] : tensor<2xi32>
    %next = arith.addi %total, %got : i32
    scf.yield %next : i32
  }
  return %r : i32
}
func.func @main() {
  %one = arith.constant 1 : i32
  %r = func.call @bump(%one) : (i32) -> i32
  vector.print %r : i32
  return
}
