"""Safe functions that nothing calls. Each makes the checker assume or track something more."""

UNRELATED = {
    "empty": "func.func @unrelated() {\n  return\n}\n",
    "manual_free": """func.func @unrelated() {
  %m = memref.alloc() {bufferization.manual_deallocation} : memref<4xi32>
  memref.dealloc %m {bufferization.manual_deallocation} : memref<4xi32>
  return
}
""",
    "frees_its_argument": """func.func @unrelated(%m: memref<4xi32>) {
  memref.dealloc %m {bufferization.manual_deallocation} : memref<4xi32>
  return
}
""",
    "takes_an_address": """func.func @unrelated(%m: memref<4xi32>) -> index {
  %at = memref.extract_aligned_pointer_as_index %m : memref<4xi32> -> index
  return %at : index
}
""",
    "casts_a_size": """func.func @unrelated(%m: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %sized = memref.cast %m : memref<?xi32> to memref<4xi32>
  %x = memref.load %sized[%c0] : memref<4xi32>
  return %x : i32
}
""",
    "returns_a_buffer": """func.func @unrelated() -> memref<4xi32> {
  %m = memref.alloc() : memref<4xi32>
  return %m : memref<4xi32>
}
""",
    "llvm": "llvm.func @unrelated(%x: i64) -> i64 {\n  llvm.return %x : i64\n}\n",
}
