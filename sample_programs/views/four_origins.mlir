// A buffer comes from the heap, the stack, a global or the caller. Only the heap one is the function's to free.
memref.global "private" constant @primes : memref<4xi32> = dense<[2, 3, 5, 7]>

func.func @combine(%given: memref<4xi32>) -> i32 {
  %c3 = arith.constant 3 : index
  %heap = memref.alloc() : memref<4xi32>
  %stack = memref.alloca() : memref<4xi32>
  %table = memref.get_global @primes : memref<4xi32>
  linalg.map { arith.addi } ins(%given, %table : memref<4xi32>, memref<4xi32>) outs(%stack : memref<4xi32>)
  linalg.map { arith.muli } ins(%stack, %table : memref<4xi32>, memref<4xi32>) outs(%heap : memref<4xi32>)
  %last = memref.load %heap[%c3] : memref<4xi32>
  return %last : i32
}

func.func @main() {
  %table = memref.get_global @primes : memref<4xi32>
  %last = func.call @combine(%table) : (memref<4xi32>) -> i32
  vector.print %last : i32
  return
}
