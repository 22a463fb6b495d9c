// Slices, reshapes, joins and tiles. Each operand is printed again afterwards, since no op may change it.
func.func private @printMemrefI32(tensor<*xi32>)
func.func @show(%t: tensor<?x?xi32>) {
  %u = tensor.cast %t : tensor<?x?xi32> to tensor<*xi32>
  func.call @printMemrefI32(%u) : (tensor<*xi32>) -> ()
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %nine = arith.constant 9 : i32
  %grid = tensor.generate %c5, %c3 {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j) -> (10 * i + j)>(%i, %j)
    %x = arith.index_cast %k : index to i32
    tensor.yield %x : i32
  } : tensor<?x?xi32>
  %part = tensor.extract_slice %grid[%c0, 1][%c3, %c1][2, 1] : tensor<?x?xi32> to tensor<?x?xi32>
  func.call @show(%part) : (tensor<?x?xi32>) -> ()
  %moved = tensor.insert_slice %part into %grid[1, 2][%c3, %c1][1, 1] : tensor<?x?xi32> into tensor<?x?xi32>
  func.call @show(%moved) : (tensor<?x?xi32>) -> ()
  %row = tensor.extract_slice %grid[4, 0][1, 3][1, 1] : tensor<?x?xi32> to tensor<3xi32>
  %top = tensor.insert_slice %row into %moved[0, 0][1, 3][1, 1] : tensor<3xi32> into tensor<?x?xi32>
  %both = tensor.concat dim(1) %top, %grid : (tensor<?x?xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
  func.call @show(%both) : (tensor<?x?xi32>) -> ()
  %flat = tensor.collapse_shape %part [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %wide = tensor.expand_shape %flat [[0, 1]] output_shape [%c1, %c3] : tensor<?xi32> into tensor<?x?xi32>
  func.call @show(%wide) : (tensor<?x?xi32>) -> ()
  %shape = tensor.from_elements %c3, %c5 : tensor<2xindex>
  %turned = tensor.reshape %grid(%shape) : (tensor<?x?xi32>, tensor<2xindex>) -> tensor<?x?xi32>
  func.call @show(%turned) : (tensor<?x?xi32>) -> ()
  %padded = tensor.pad %part low[%c1, 2] high[0, %c1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %nine : i32
  } : tensor<?x?xi32> to tensor<?x?xi32>
  func.call @show(%padded) : (tensor<?x?xi32>) -> ()
  %framed = tensor.pad %part low[%c1, 1] high[1, %c1] {
  ^bb0(%i: index, %j: index):
    %x = arith.index_cast %i : index to i32
    tensor.yield %x : i32
  } : tensor<?x?xi32> to tensor<?x?xi32>
  func.call @show(%framed) : (tensor<?x?xi32>) -> ()
  %nines = tensor.splat %nine[%c1, %c3] : tensor<?x?xi32>
  %length = tensor.dim %both, %c1 : tensor<?x?xi32>
  %item = arith.index_cast %length : index to i32
  %changed = tensor.insert %item into %nines[%c0, %c1] : tensor<?x?xi32>
  func.call @show(%changed) : (tensor<?x?xi32>) -> ()
  func.call @show(%nines) : (tensor<?x?xi32>) -> ()
  func.call @show(%moved) : (tensor<?x?xi32>) -> ()
  func.call @show(%grid) : (tensor<?x?xi32>) -> ()
  return
}
