"""What was known of a lane or of an input's contents is not used where it no longer holds."""

import pytest
from support import CASES

import memlab

GUARDED_LANE = """
func.func @f(%n: i8, %a: memref<200xi8>) {
  %zero = arith.constant 0 : i8
  %limit = arith.constant 100 : i8
  %ones = arith.constant dense<1> : vector<2xi8>
  %is_natural = arith.cmpi sge, %n, %zero : i8
  cf.assert %is_natural, "negative"
  %v = vector.broadcast %n : i8 to vector<2xi8>
  %sum = arith.addi %v, %ones : vector<2xi8>
  %wide = arith.index_cast %sum : vector<2xi8> to vector<2xindex>
  %is_small = arith.cmpi slt, %n, %limit : i8
  scf.if %is_small {
    %i = vector.extract %wide[0] : index from vector<2xindex>
    memref.store %n, %a[%i] : memref<200xi8>
  }
  %j = vector.extract %wide[0] : index from vector<2xindex>
  memref.store %n, %a[%j] : memref<200xi8>
  return
}"""
INDEXED = """
func.func @f(%x: memref<index>, %y: memref<index>, %p: i1, %a: memref<8xindex>) {{
  %far = arith.constant 100 : index
  %local = memref.alloca() : memref<index>
  %either = arith.select %p, %x, %y : memref<index>
  {}
  return
}}"""
USE = "%i = memref.load %x[] : memref<index>\nmemref.store %i, %a[%i] : memref<8xindex>\n"
WRITE = "memref.store %far, {}[] : memref<index>\n".format


def test_a_guard_on_one_use_of_a_lane_does_not_cover_the_next():
    assert [each.line for each in memlab.load(GUARDED_LANE).check().requires] == [17]


@pytest.mark.parametrize(
    ("body", "is_conditional"),
    [
        (WRITE("%either") + USE, False),
        ("affine.for %k = 0 to 2 {" + USE + WRITE("%x") + "}", False),
        ("affine.for %k = 0 to 2 {" + USE + WRITE("%y") + "}", True),
        (WRITE("%local") + USE, True),
        (USE + WRITE("%x"), True),
    ],
)
def test_no_condition_is_put_on_what_the_function_has_stored(body, is_conditional):
    assert (memlab.load(INDEXED.format(body)).check().bounds == "conditional") == is_conditional


OVERWRITTEN = """
func.func @f(%unused: i1) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %far = arith.constant 100 : index
  %m = memref.alloca() : {type}
  {body}
  %a = memref.alloca() : memref<4xindex>
  memref.store %i, %a[%i] : memref<4xindex>
  return
}}"""
TWO_STORES = """memref.store %c0, %m[%c0, %c1] : {type}
  memref.store %far, %m[%c1, %c0] : {type}
  %i = memref.load %m[%c0, %c1] : {type}"""
LANE = """linalg.fill ins(%c0 : index) outs(%m : {type})
  memref.store %far, %m[%c1, %c0] : {type}
  %v = vector.load %m[%c0, %c0] : {type}, vector<4xindex>
  %i = vector.extract %v[2] : index from vector<4xindex>"""
TWO_OUTPUTS = """linalg.generic {{
    indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]
  }} outs(%m, %m : {type}, {type}) {{
  ^bb0(%x: index, %y: index):
    linalg.yield %far, %c0 : index, index
  }}
  %i = memref.load %m[%c0] : {type}"""


@pytest.mark.parametrize(
    ("body", "type_", "is_safe"),
    [
        (TWO_STORES, "memref<2x2xindex, strided<[1, 1]>>", False),
        (TWO_STORES, "memref<2x2xindex, strided<[1, 2]>>", True),
        (LANE, "memref<2x2xindex>", False),
        (LANE, "memref<2x4xindex>", True),
        (TWO_OUTPUTS, "memref<4xindex>", False),
    ],
)
def test_an_element_may_be_written_under_other_indices(body, type_, is_safe):
    text = OVERWRITTEN.format(body=body.format(type=type_), type=type_)
    assert (memlab.load(text).check().verdict == "safe") == is_safe


def test_the_count_of_an_alloca_is_what_truncation_leaves():
    program = memlab.load("""
    func.func @main() {
      affine.for %wide = 4294967297 to 4294967299 {
        %count = arith.index_cast %wide : index to i32
        %p = llvm.alloca %count x i32 : (i32) -> !llvm.ptr
        %last = llvm.getelementptr %p[3] : (!llvm.ptr) -> !llvm.ptr, i32
        llvm.store %count, %last : i32, !llvm.ptr
      }
      return
    }""")
    assert [fault.kind for fault in program.check().faults] == ["out-of-bounds"]


def test_a_run_proves_nothing_about_a_layout_without_strides():
    assert memlab.load(CASES / "trust" / "overlapping_layout_map.mlir").check().bounds == "undecided"
