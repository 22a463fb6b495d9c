func.func private @printMemrefI32(memref<*xi32>)
func.func private @sqrtf(f32) -> f32
func.func @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c24 = arith.constant 24 : index
  %five = arith.constant 5 : i32
  %flat = memref.alloc() : memref<24xi32>
  %junk = memref.load %flat[%c1] : memref<24xi32>
  vector.print %junk : i32
  scf.forall (%i) in (24) {
    %v = arith.index_cast %i : index to i32
    memref.store %v, %flat[%i] : memref<24xi32>
  }
  %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [2, 3, 4] : memref<24xi32> into memref<2x3x4xi32>
  %plane = memref.subview %cube[0, 1, 1] [2, 1, 2] [1, 1, 2] : memref<2x3x4xi32> to memref<2x2xi32, strided<[12, 2], offset: 5>>
  %turned = memref.transpose %plane (i, j) -> (j, i) : memref<2x2xi32, strided<[12, 2], offset: 5>> to memref<2x2xi32, strided<[2, 12], offset: 5>>
  %u1 = memref.cast %turned : memref<2x2xi32, strided<[2, 12], offset: 5>> to memref<*xi32>
  func.call @printMemrefI32(%u1) : (memref<*xi32>) -> ()
  %sheet = memref.collapse_shape %cube [[0, 1], [2]] : memref<2x3x4xi32> into memref<6x4xi32>
  %shape = memref.alloca() : memref<2xindex>
  %c12 = arith.constant 12 : index
  memref.store %c2, %shape[%c0] : memref<2xindex>
  memref.store %c12, %shape[%c1] : memref<2xindex>
  %wide = memref.reshape %sheet(%shape) : (memref<6x4xi32>, memref<2xindex>) -> memref<?x?xi32>
  %old = memref.atomic_rmw maxs %five, %flat[%c2] : (i32, memref<24xi32>) -> i32
  %older = memref.atomic_rmw addi %five, %flat[%c3] : (i32, memref<24xi32>) -> i32
  %oldest = memref.generic_atomic_rmw %flat[%c1] : memref<24xi32> {
  ^bb0(%now: i32):
    %next = arith.subi %now, %five : i32
    memref.atomic_yield %next : i32
  }
  %u2 = memref.cast %wide : memref<?x?xi32> to memref<*xi32>
  func.call @printMemrefI32(%u2) : (memref<*xi32>) -> ()
  %total = scf.parallel (%i, %j) = (%c0, %c0) to (%c2, %c12) step (%c1, %c3) init (%five) -> i32 {
    %v = memref.load %wide[%i, %j] : memref<?x?xi32>
    scf.reduce(%v : i32) {
    ^bb0(%a: i32, %b: i32):
      %s = arith.addi %a, %b : i32
      scf.reduce.return %s : i32
    }
  }
  vector.print %total : i32
  %sum, %prod = affine.parallel (%i) = (1) to (min(6, 9)) step (2) reduce ("addi", "muli") -> (i32, i32) {
    %v = affine.load %flat[%i * 2 + 1] : memref<24xi32>
    affine.yield %v, %v : i32, i32
  }
  vector.print %sum : i32
  vector.print %prod : i32
  affine.for %i = -3 to 4 step 2 {
    %m = affine.apply affine_map<(d) -> (d mod 3 + (d floordiv 2) * 10 + (d ceildiv 2) * 100 + 1000)>(%i)
    %least = affine.min affine_map<(d) -> (d + 1000, 1001)>(%i)
    affine.if affine_set<(d) : (d + 1 >= 0)>(%i) {
      vector.print %m : index
    } else {
      vector.print %least : index
    }
  }
  %c17 = arith.constant 17 : index
  %parts:3 = affine.delinearize_index %c17 into (2, 3, 4) : index, index, index
  %again = affine.linearize_index [%parts#2, %parts#1] by (7, 5) : index
  vector.print %again : index
  %f = func.constant @twice : (i32) -> i32
  %ten = func.call_indirect %f(%five) : (i32) -> i32
  %real = arith.sitofp %ten : i32 to f32
  %root = func.call @sqrtf(%real) : (f32) -> f32
  vector.print %root : f32
  %copy = bufferization.clone %flat : memref<24xi32> to memref<24xi32>
  %short = memref.realloc %copy(%c3) : memref<24xi32> to memref<?xi32>
  %grown = memref.realloc %short(%c24) : memref<?xi32> to memref<?xi32>
  %u3 = memref.cast %grown : memref<?xi32> to memref<*xi32>
  func.call @printMemrefI32(%u3) : (memref<*xi32>) -> ()
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %turned : memref<2x2xi32, strided<[2, 12], offset: 5>> -> memref<i32>, index, index, index, index, index
  vector.print %offset : index
  vector.print %strides#1 : index
  %u4 = memref.cast %base : memref<i32> to memref<*xi32>
  func.call @printMemrefI32(%u4) : (memref<*xi32>) -> ()
  memref.dealloc %base : memref<i32>
  memref.dealloc %grown : memref<?xi32>
  return
}
