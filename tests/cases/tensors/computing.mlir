// Elementwise ops, linalg, vector transfers, loops that carry tensors, and the border with buffers.
func.func private @printMemrefF32(tensor<*xf32>)
func.func @show(%t: tensor<12x12xf32>) {
  %u = tensor.cast %t : tensor<12x12xf32> to tensor<*xf32>
  func.call @printMemrefF32(%u) : (tensor<*xf32>) -> ()
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %c12 = arith.constant 12 : index
  %half = arith.constant 0.5 : f32
  %forty = arith.constant dense<40.0> : tensor<12x12xf32>
  %a = tensor.generate {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j) -> (7 * i + j)>(%i, %j)
    %n = arith.index_cast %k : index to i32
    %x = arith.sitofp %n : i32 to f32
    tensor.yield %x : f32
  } : tensor<12x12xf32>
  %small = arith.cmpf olt, %a, %forty : tensor<12x12xf32>
  %root = math.sqrt %a : tensor<12x12xf32>
  %mixed = arith.select %small, %root, %forty : tensor<12x12xi1>, tensor<12x12xf32>
  func.call @show(%mixed) : (tensor<12x12xf32>) -> ()
  %square = linalg.matmul ins(%a, %a : tensor<12x12xf32>, tensor<12x12xf32>) outs(%a : tensor<12x12xf32>) -> tensor<12x12xf32>
  func.call @show(%square) : (tensor<12x12xf32>) -> ()
  %turned = linalg.transpose ins(%a : tensor<12x12xf32>) outs(%a : tensor<12x12xf32>) permutation = [1, 0]
  func.call @show(%turned) : (tensor<12x12xf32>) -> ()
  %diagonal = scf.for %i = %c0 to %c12 step %c1 iter_args(%t = %a) -> tensor<12x12xf32> {
    %old = tensor.extract %t[%i, %i] : tensor<12x12xf32>
    %next = tensor.insert %half into %t[%i, %i] : tensor<12x12xf32>
    %last = tensor.insert %old into %next[%c0, %i] : tensor<12x12xf32>
    scf.yield %last : tensor<12x12xf32>
  }
  func.call @show(%diagonal) : (tensor<12x12xf32>) -> ()
  %tiled = scf.forall (%i, %j) = (0, 0) to (12, 12) step (4, 6) shared_outs(%out = %a) -> tensor<12x12xf32> {
    %tile = tensor.extract_slice %out[%i, %j][4, 6][1, 1] : tensor<12x12xf32> to tensor<4x6xf32>
    %twice = linalg.add ins(%tile, %tile : tensor<4x6xf32>, tensor<4x6xf32>) outs(%tile : tensor<4x6xf32>) -> tensor<4x6xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %twice into %out[%i, %j][4, 6][1, 1] : tensor<4x6xf32> into tensor<12x12xf32>
    }
  }
  func.call @show(%tiled) : (tensor<12x12xf32>) -> ()
  %corner = vector.transfer_read %a[%c10, %c10], %half : tensor<12x12xf32>, vector<3x4xf32>
  vector.print %corner : vector<3x4xf32>
  %written = vector.transfer_write %corner, %forty[%c1, %c10] : vector<3x4xf32>, tensor<12x12xf32>
  func.call @show(%written) : (tensor<12x12xf32>) -> ()
  %m = memref.alloca() : memref<12x12xf32>
  bufferization.materialize_in_destination %written in writable %m : (tensor<12x12xf32>, memref<12x12xf32>) -> ()
  memref.store %half, %m[%c0, %c0] : memref<12x12xf32>
  %back = bufferization.to_tensor %m restrict : memref<12x12xf32> to tensor<12x12xf32>
  %own = bufferization.alloc_tensor() copy(%back) : tensor<12x12xf32>
  func.call @show(%own) : (tensor<12x12xf32>) -> ()
  func.call @show(%a) : (tensor<12x12xf32>) -> ()
  return
}
