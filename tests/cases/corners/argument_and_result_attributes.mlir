// expect: safe
// passes: deallocate
module {
  func.func private @p(%c: i1 {a.b}, %a: memref<4xf32> {a.c}) -> (memref<4xf32> {a.d = "x, {y"}) attributes {no_inline} {
    %f2 = arith.constant 2.000000e+00 : f32
    %r = scf.if %c -> (memref<4xf32>) {
      %n = memref.alloc() : memref<4xf32>
      linalg.fill ins(%f2 : f32) outs(%n : memref<4xf32>)
      scf.yield %n : memref<4xf32>
    } else {
      scf.yield %a : memref<4xf32>
    }
    return %r : memref<4xf32>
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %f1 = arith.constant 1.000000e+00 : f32
    %t = arith.constant false
    %a = memref.alloc() : memref<4xf32>
    linalg.fill ins(%f1 : f32) outs(%a : memref<4xf32>)
    %b = call @p(%t, %a) {arg_attrs = [{}, {a.c}], res_attrs = [{a.z}]} : (i1, memref<4xf32>) -> memref<4xf32>
    %p810 = memref.load %b[%c0] : memref<4xf32>
    vector.print %p810 : f32
    return
  }
}
