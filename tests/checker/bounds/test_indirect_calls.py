"""An indirect call must meet the conditions of each function that it may reach."""

import pytest

import memlab

PROGRAM = """
func.func private @clear(%i: index) {{
  %zero = arith.constant 0.0 : f32
  %a = memref.alloca() : memref<8xf32>
  memref.store %zero, %a[%i] : memref<8xf32>
  return
}}
func.func @f(%p: i1) {{
  %i = arith.constant {index} : index
  %named = func.constant @clear : (index) -> ()
  %chosen = arith.select %p, %named, %named : (index) -> ()
  func.call_indirect {callee}(%i) : (index) -> ()
  return
}}"""


@pytest.mark.parametrize(
    ("callee", "index", "verdict"),
    [("%named", 8, "fault"), ("%named", 7, "safe"), ("%chosen", 8, "undecided"), ("%chosen", 7, "safe")],
)
def test_an_indirect_call_meets_the_condition(callee, index, verdict):
    assert memlab.load(PROGRAM.format(callee=callee, index=index)).check().verdict == verdict
