// expect: out-of-bounds
// The recursive call passes a buffer of rank 0 with no element.
func.func private @g(%b: memref<f32>, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %f1 = arith.constant 1.0 : f32
  %z = arith.cmpi eq, %k, %c0 : index
  %n = arith.subi %k, %c1 : index
  scf.if %z {
    memref.store %f1, %b[] : memref<f32>
  } else {
    %a = memref.alloc(%n) : memref<?xf32>
    %x, %o, %s, %t = memref.extract_strided_metadata %a : memref<?xf32> -> memref<f32>, index, index, index
    func.call @g(%x, %n) : (memref<f32>, index) -> ()
    memref.dealloc %a : memref<?xf32>
  }
  return
}
func.func @f(%b: memref<f32>) {
  %c1 = arith.constant 1 : index
  call @g(%b, %c1) : (memref<f32>, index) -> ()
  return
}
