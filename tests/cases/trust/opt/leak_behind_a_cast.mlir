// %b must be freed: that %a has two elements is known only within the first scf.if.
func.func @f(%n: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %a = memref.alloc(%n) : memref<?xi32>
  %is_two = arith.cmpi eq, %n, %c2 : index
  scf.if %is_two {
    %two = memref.cast %a : memref<?xi32> to memref<2xi32>
    %any = memref.cast %two : memref<2xi32> to memref<?xi32>
  }
  %size = memref.dim %a, %c0 : memref<?xi32>
  %is_small = arith.cmpi ult, %size, %c2 : index
  scf.if %is_small {
    %b = memref.alloc() : memref<4xi32>
  }
  %own = memref.alloc() : memref<4xi32>
  memref.dealloc %own : memref<4xi32>
  return
}
