// Long enough to run on arrays. Some loops write apart from each other and some only seem to.
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %n = arith.constant 64 : index
  %zero = arith.constant 0 : i32
  %three = arith.constant 3 : i32
  %a = memref.alloc() : memref<64x64xi32>
  %b = memref.alloc() : memref<64x64xi32>
  %same = memref.transpose %b (i, j) -> (j, i) : memref<64x64xi32> to memref<64x64xi32, strided<[1, 64]>>
  scf.parallel (%i, %j) = (%c0, %c0) to (%n, %n) step (%c1, %c1) {
    %k = affine.apply affine_map<(i, j) -> ((i * 31 + j * 17) mod 23)>(%i, %j)
    %v = arith.index_cast %k : index to i32
    memref.store %v, %a[%i, %j] : memref<64x64xi32>
    memref.store %zero, %b[%i, %j] : memref<64x64xi32>
  }
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %sum = affine.for %k = 0 to 64 iter_args(%s = %zero) -> i32 {
        %x = affine.load %a[%i, %k] : memref<64x64xi32>
        %y = affine.load %a[%k, %j] : memref<64x64xi32>
        %p = arith.muli %x, %y : i32
        %t = arith.addi %s, %p : i32
        affine.yield %t : i32
      }
      affine.store %sum, %b[%i, %j] : memref<64x64xi32>
    }
  }
  // Each row depends on the one before.
  affine.for %i = 1 to 64 {
    affine.for %j = 0 to 63 {
      %x = affine.load %b[%i - 1, %j + 1] : memref<64x64xi32>
      %y = affine.load %b[%i, %j] : memref<64x64xi32>
      %t = arith.xori %x, %y : i32
      affine.store %t, %b[%i, %j] : memref<64x64xi32>
    }
  }
  // The dependence hides behind a view.
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %x = affine.load %same[%i, %j] : memref<64x64xi32, strided<[1, 64]>>
      %t = arith.addi %x, %three : i32
      affine.store %t, %b[%i, %j] : memref<64x64xi32>
    }
  }
  // Neighbouring vectors overlap.
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 60 step 2 {
      %x = vector.load %b[%i, %j] : memref<64x64xi32>, vector<4xi32>
      %y = vector.load %a[%i, %j] : memref<64x64xi32>, vector<4xi32>
      %t = arith.subi %y, %x : vector<4xi32>
      vector.store %t, %b[%i, %j] : memref<64x64xi32>, vector<4xi32>
    }
  }
  // A triangle, a branch on data and a ragged last vector.
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %i step %c1 {
      %x = memref.load %b[%i, %j] : memref<64x64xi32>
      %low = arith.cmpi slt, %x, %zero : i32
      scf.if %low {
        memref.store %three, %b[%j, %i] : memref<64x64xi32>
      }
    }
  }
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c1 to %n step %c4 {
      %left = arith.subi %n, %j : index
      %mask = vector.create_mask %left : vector<4xi1>
      %x = memref.load %a[%j, %i] : memref<64x64xi32>
      %xs = vector.broadcast %x : i32 to vector<4xi32>
      %y = vector.maskedload %b[%i, %j], %mask, %xs : memref<64x64xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      %r = vector.reduction <add>, %y : vector<4xi32> into i32
      %rs = vector.broadcast %r : i32 to vector<4xi32>
      %t = arith.addi %y, %rs : vector<4xi32>
      vector.maskedstore %b[%i, %j], %mask, %t : memref<64x64xi32>, vector<4xi1>, vector<4xi32>
    }
  }
  // Lanes go different ways, and those that would be out of bounds are switched off.
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %next = arith.addi %j, %c4 : index
      %inside = arith.cmpi slt, %next, %n : index
      %x = scf.if %inside -> i32 {
        %y = memref.load %a[%i, %next] : memref<64x64xi32>
        scf.yield %y : i32
      } else {
        scf.yield %zero : i32
      }
      %large = arith.cmpi sgt, %x, %three : i32
      scf.if %large {
        %y = memref.load %b[%i, %j] : memref<64x64xi32>
        %t = arith.addi %x, %y : i32
        memref.store %t, %b[%i, %j] : memref<64x64xi32>
      }
    }
  }
  %u = memref.cast %b : memref<64x64xi32> to memref<*xi32>
  func.call @printMemrefI32(%u) : (memref<*xi32>) -> ()
  memref.dealloc %a : memref<64x64xi32>
  memref.dealloc %b : memref<64x64xi32>
  return
}
