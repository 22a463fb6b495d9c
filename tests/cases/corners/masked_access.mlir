// expect: safe
// passes: fold-views-into-accesses flatten-buffers
module {
  func.func @f(%a: memref<8x8xf32>, %i: index, %m: vector<4xi1>) -> vector<4xf32> {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %s = memref.subview %a[1, 1] [4, 4] [1, 1] : memref<8x8xf32> to memref<4x4xf32, strided<[8, 1], offset: 9>>
    %v = vector.mask %m { vector.transfer_read %s[%i, %c0], %f1 {in_bounds = [true]} : memref<4x4xf32, strided<[8, 1], offset: 9>>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
    return %v : vector<4xf32>
  }
}
