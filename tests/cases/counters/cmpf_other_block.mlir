// expect: safe
func.func @f(%x: f32) {
  %z = arith.constant 0.0 : f32
  %a = memref.alloc() : memref<8xf32>
  %p = arith.cmpf ogt, %x, %z : f32
  cf.cond_br %p, ^a, ^b
^a:
  memref.dealloc %a : memref<8xf32>
  cf.br ^b
^b:
  %q = arith.cmpf ogt, %x, %z : f32
  scf.if %q { } else { memref.dealloc %a : memref<8xf32> }
  return
}
