// expect: out-of-bounds
// A lane that is switched off comes from the second operand.
func.func @main() {
  %c1 = arith.constant 1 : index
  %f1 = arith.constant 1.0 : f32
  %a = memref.alloc() : memref<4xf32>
  %m = vector.create_mask %c1 : vector<2xi1>
  %p = arith.constant dense<5> : vector<2xindex>
  %z = arith.constant dense<0> : vector<2xindex>
  %v = vector.mask %m, %p { vector.yield %z : vector<2xindex> } : vector<2xi1> -> vector<2xindex>
  %i = vector.extract %v[1] : index from vector<2xindex>
  memref.store %f1, %a[%i] : memref<4xf32>
  memref.dealloc %a : memref<4xf32>
  return
}
