// expect: not safe. Elements 0 and 1 are one, so the index that is loaded is out of bounds.

func.func @main() {
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%c3 = arith.constant 3 : index
%c4 = arith.constant 4 : index
%c8 = arith.constant 8 : index
%c100 = arith.constant 100 : index
%t = arith.constant true
%f = arith.constant false
%z = arith.constant 0.0 : f32
%m = memref.alloca() : memref<4xindex, affine_map<(d0)->(d0 floordiv 2)>>
memref.store %c0, %m[%c0] : memref<4xindex, affine_map<(d0)->(d0 floordiv 2)>>
memref.store %c100, %m[%c1] : memref<4xindex, affine_map<(d0)->(d0 floordiv 2)>>
%i = memref.load %m[%c0] : memref<4xindex, affine_map<(d0)->(d0 floordiv 2)>>
%dst = memref.alloca() : memref<4xf32>
memref.store %z, %dst[%i] : memref<4xf32>
return
}
