// A bad layout: every second element is cast to a type that promises dense ones. The verifier accepts it,
// and only a run shows it.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %all = memref.alloc() : memref<8xi32>
  linalg.fill ins(%zero : i32) outs(%all : memref<8xi32>)
  %even = memref.subview %all[0] [4] [%c2] : memref<8xi32> to memref<4xi32, strided<[?]>>
  %dense = memref.cast %even : memref<4xi32, strided<[?]>> to memref<4xi32>
  %second = memref.load %dense[%c1] : memref<4xi32>
  vector.print %second : i32
  memref.dealloc %all : memref<8xi32>
  return
}
