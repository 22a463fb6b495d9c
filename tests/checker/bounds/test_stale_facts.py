"""What was known of a lane or of an input's contents is not used where it no longer holds."""

import pytest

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
