// expect: safe
// Once lowered, it returns a cast of what malloc gave.
func.func @f() -> memref<4xf32> {
  %a = memref.alloc() : memref<4xf32>
  return %a : memref<4xf32>
}
