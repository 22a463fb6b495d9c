#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func private @printMemrefF32(memref<*xf32>)
func.func @show(%m: memref<?x?xf32>) {
  %u = memref.cast %m : memref<?x?xf32> to memref<*xf32>
  func.call @printMemrefF32(%u) : (memref<*xf32>) -> ()
  return
}
func.func @show_row(%m: memref<?xf32>) {
  %u = memref.cast %m : memref<?xf32> to memref<*xf32>
  func.call @printMemrefF32(%u) : (memref<*xf32>) -> ()
  return
}
func.func @exercise(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %tenth = arith.constant 0.1 : f32
  %a = memref.alloc(%n, %n) : memref<?x?xf32>
  %b = memref.alloc(%n, %n) : memref<?x?xf32>
  %c = memref.alloc(%n, %n) : memref<?x?xf32>
  %v = memref.alloc(%n) : memref<?xf32>
  %w = memref.alloc(%n) : memref<?xf32>
  linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%a : memref<?x?xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = affine.apply affine_map<(i, j) -> ((i * 7 + j * 3) mod 11 - 4)>(%i, %j)
    %whole = arith.index_cast %k : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %x = arith.mulf %real, %tenth : f32
    linalg.yield %x : f32
  }
  linalg.transpose ins(%a : memref<?x?xf32>) outs(%b : memref<?x?xf32>) permutation = [1, 0]
  linalg.fill ins(%tenth : f32) outs(%c : memref<?x?xf32>)
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  func.call @show(%c) : (memref<?x?xf32>) -> ()
  linalg.fill ins(%tenth : f32) outs(%v : memref<?xf32>)
  linalg.reduce ins(%a : memref<?x?xf32>) outs(%v : memref<?xf32>) dimensions = [0]
    (%in: f32, %sum: f32) {
      %s = arith.addf %in, %sum : f32
      linalg.yield %s : f32
    }
  linalg.copy ins(%v : memref<?xf32>) outs(%w : memref<?xf32>)
  linalg.matvec ins(%a, %v : memref<?x?xf32>, memref<?xf32>) outs(%w : memref<?xf32>)
  linalg.vecmat ins(%w, %a : memref<?xf32>, memref<?x?xf32>) outs(%v : memref<?xf32>)
  func.call @show_row(%v) : (memref<?xf32>) -> ()
  linalg.broadcast ins(%w : memref<?xf32>) outs(%b : memref<?x?xf32>) dimensions = [1]
  linalg.map { arith.subf } ins(%b, %a : memref<?x?xf32>, memref<?x?xf32>) outs(%b : memref<?x?xf32>)
  linalg.exp ins(%a : memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  linalg.max ins(%b, %c : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  func.call @show(%c) : (memref<?x?xf32>) -> ()
  // Transposing in place reads elements that it has already written.
  linalg.transpose ins(%c : memref<?x?xf32>) outs(%c : memref<?x?xf32>) permutation = [1, 0]
  func.call @show(%c) : (memref<?x?xf32>) -> ()
  linalg.generic {indexing_maps = [#id, #row, #row], iterator_types = ["parallel", "reduction"]} ins(%a : memref<?x?xf32>) outs(%v, %w : memref<?xf32>, memref<?xf32>) {
  ^bb0(%in: f32, %best: f32, %other: f32):
    %j = linalg.index 1 : index
    %gathered = memref.load %b[%j, %c1] : memref<?x?xf32>
    %better = arith.cmpf ogt, %in, %best : f32
    %x = arith.select %better, %in, %other : f32
    %y = arith.select %better, %gathered, %best : f32
    linalg.yield %x, %y : f32, f32
  }
  func.call @show_row(%v) : (memref<?xf32>) -> ()
  func.call @show_row(%w) : (memref<?xf32>) -> ()
  %m = arith.subi %n, %c1 : index
  %window = memref.subview %a[0, 0] [2, 2] [1, 1] : memref<?x?xf32> to memref<2x2xf32, strided<[?, 1]>>
  %inner = memref.subview %b[1, 0] [%m, %m] [1, 1] : memref<?x?xf32> to memref<?x?xf32, strided<[?, 1], offset: ?>>
  linalg.conv_2d ins(%c, %window : memref<?x?xf32>, memref<2x2xf32, strided<[?, 1]>>) outs(%inner : memref<?x?xf32, strided<[?, 1], offset: ?>>)
  func.call @show(%b) : (memref<?x?xf32>) -> ()
  %dot = memref.alloca() : memref<f32>
  linalg.fill ins(%tenth : f32) outs(%dot : memref<f32>)
  linalg.dot ins(%v, %w : memref<?xf32>, memref<?xf32>) outs(%dot : memref<f32>)
  %value = memref.load %dot[] : memref<f32>
  vector.print %value : f32
  return
}
func.func @main() {
  %c2 = arith.constant 2 : index
  %c19 = arith.constant 19 : index
  %c40 = arith.constant 40 : index
  func.call @exercise(%c2) : (index) -> ()
  func.call @exercise(%c19) : (index) -> ()
  func.call @exercise(%c40) : (index) -> ()
  return
}
