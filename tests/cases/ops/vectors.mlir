memref.global "private" @grid : memref<4x6xf32> = dense<[[0.5, 1.0, 2.0, 3.0, 4.0, 5.0], [10.0, 11.0, 12.0, 13.0, 14.0, 15.0], [20.0, 21.0, 22.0, 23.0, 24.0, 25.0], [30.0, 31.0, 32.0, 33.0, 34.0, 35.0]]>
func.func private @printMemrefF32(memref<*xf32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %pad = arith.constant -7.0 : f32
  %g = memref.get_global @grid : memref<4x6xf32>
  %row = vector.load %g[%c1, %c4] : memref<4x6xf32>, vector<4xf32>
  vector.print %row : vector<4xf32>
  %edge = vector.transfer_read %g[%c3, %c4], %pad : memref<4x6xf32>, vector<2x3xf32>
  vector.print %edge : vector<2x3xf32>
  %turned = vector.transfer_read %g[%c1, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<4x6xf32>, vector<3x2xf32>
  vector.print %turned : vector<3x2xf32>
  %mask = vector.create_mask %c3 : vector<4xi1>
  vector.print %mask : vector<4xi1>
  %spread = vector.transfer_read %g[%c1, %c1], %pad, %mask {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (0, j)>} : memref<4x6xf32>, vector<2x4xf32>
  vector.print %spread : vector<2x4xf32>
  %pads = vector.broadcast %pad : f32 to vector<4xf32>
  %last = vector.maskedload %g[%c3, %c3], %mask, %pads : memref<4x6xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %last : vector<4xf32>
  %at = arith.constant dense<[5, 0, 7, 900]> : vector<4xi32>
  %picked = vector.gather %g[%c0, %c1][%at], %mask, %pads : memref<4x6xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %picked : vector<4xf32>
  %some = arith.constant dense<[false, true, false, true]> : vector<4xi1>
  %expanded = vector.expandload %g[%c2, %c0], %some, %pads : memref<4x6xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.print %expanded : vector<4xf32>
  %sum = vector.reduction <add>, %row, %pad : vector<4xf32> into f32
  vector.print %sum : f32
  %most = vector.mask %mask { vector.reduction <maxnumf>, %row : vector<4xf32> into f32 } : vector<4xi1> -> f32
  vector.print %most : f32
  %fused = vector.fma %row, %last, %picked : vector<4xf32>
  vector.print %fused : vector<4xf32>
  %chosen = arith.select %some, %row, %last : vector<4xi1>, vector<4xf32>
  %mixed = vector.shuffle %chosen, %row [7, 0, 1] : vector<4xf32>, vector<4xf32>
  %inserted = vector.insert %mixed, %edge[1] : vector<3xf32> into vector<2x3xf32>
  %flipped = vector.transpose %inserted, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
  %flat = vector.shape_cast %flipped : vector<3x2xf32> to vector<6xf32>
  vector.print %flat : vector<6xf32>
  %one = vector.extract %flat[%c2] : f32 from vector<6xf32>
  vector.print %one : f32
  %slice = vector.extract_strided_slice %flat {offsets = [1], sizes = [2], strides = [1]} : vector<6xf32> to vector<2xf32>
  %patched = vector.insert_strided_slice %slice, %edge {offsets = [1, 1], strides = [1]} : vector<2xf32> into vector<2x3xf32>
  vector.print %patched : vector<2x3xf32>
  %outer = vector.outerproduct %slice, %slice : vector<2xf32>, vector<2xf32>
  %product = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]} %patched, %turned, %outer : vector<2x3xf32>, vector<3x2xf32> into vector<2x2xf32>
  vector.print %product : vector<2x2xf32>
  %bytes = vector.bitcast %at : vector<4xi32> to vector<8xi16>
  vector.print %bytes : vector<8xi16>
  %woven = vector.interleave %row, %last : vector<4xf32> -> vector<8xf32>
  vector.print %woven : vector<8xf32>
  %steps = vector.step : vector<3xindex>
  vector.print %steps : vector<3xindex>
  %pair = vector.from_elements %one, %sum : vector<2xf32>
  vector.print %pair : vector<2xf32>
  vector.transfer_write %turned, %g[%c2, %c4] : vector<3x2xf32>, memref<4x6xf32>
  vector.maskedstore %g[%c0, %c0], %some, %row : memref<4x6xf32>, vector<4xi1>, vector<4xf32>
  vector.compressstore %g[%c1, %c0], %some, %last : memref<4x6xf32>, vector<4xi1>, vector<4xf32>
  vector.scatter %g[%c1, %c2][%at], %mask, %fused : memref<4x6xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  %rows = memref.alloca() : memref<2xvector<3xf32>>
  memref.store %mixed, %rows[%c1] : memref<2xvector<3xf32>>
  %back = memref.load %rows[%c1] : memref<2xvector<3xf32>>
  vector.print %back : vector<3xf32>
  %all = memref.cast %g : memref<4x6xf32> to memref<*xf32>
  func.call @printMemrefF32(%all) : (memref<*xf32>) -> ()
  vector.print str "done\n"
  return
}
