// The syntax of LLVM 24: the error names the remedies.
module {
  func.func @f(%arg0: f32) -> memref<4xf32> {
    %alloc = memref.alloc() alignment = 64 : memref<4xf32>
    linalg.fill ins(%arg0 : f32) outs(%alloc : memref<4xf32>)
    %cast = memref.cast %alloc : memref<4xf32> to memref<4xf32, strided<[?], offset: ?>>
    return %alloc : memref<4xf32>
  }
}

