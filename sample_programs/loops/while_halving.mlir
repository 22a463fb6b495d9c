// An scf.while carries a buffer through both of its regions. Each is freed once its successor is filled.
func.func @main() {
  %one = arith.constant 1 : i32
  %forty = arith.constant 40 : i32
  %start = memref.alloc() : memref<i32>
  memref.store %forty, %start[] : memref<i32>
  %end = scf.while (%now = %start) : (memref<i32>) -> memref<i32> {
    %value = memref.load %now[] : memref<i32>
    %large = arith.cmpi sgt, %value, %one : i32
    scf.condition(%large) %now : memref<i32>
  } do {
  ^bb0(%old: memref<i32>):
    %value = memref.load %old[] : memref<i32>
    %half = arith.shrsi %value, %one : i32
    %new = memref.alloc() : memref<i32>
    memref.store %half, %new[] : memref<i32>
    vector.print %half : i32
    scf.yield %new : memref<i32>
  }
  return
}
