import pytest
from support import CASES

import memlab

OPT = CASES / "trust" / "opt"
T = "memref<4xf32>"
USES = {
    "nothing": "",
    "clone": f"%c = bufferization.clone %m : {T} to {T}",
    "restrict": f"%t = bufferization.to_tensor %m restrict : {T} to tensor<4xf32>",
    "distinct": f"%d = memref.distinct_objects %m : {T}",
    "address": f"%p = memref.extract_aligned_pointer_as_index %m : {T} -> index",
}
PROGRAM = f"""
func.func private @inner(%m: {T}) {{
  USE
  return
}}
func.func private @outer(%m: {T}) {{
  call @inner(%m) : ({T}) -> ()
  return
}}
func.func @f(%out: {T}) {{
  %a = memref.alloc() : {T}
  %b = memref.alloc() : {T}
  memref.copy %out, %a : {T} to {T}
  call @outer(%a) : ({T}) -> ()
  linalg.exp ins(%a : {T}) outs(%b : {T})
  memref.copy %b, %out : {T} to {T}
  return
}}"""


@pytest.mark.parametrize("flag", ["reuse-buffers", "plan-arena"])
@pytest.mark.parametrize("use", USES)
def test_a_promise_made_in_a_callee_keeps_the_buffer_apart(flag, use):
    trace = memlab.load(PROGRAM.replace("USE", USES[use])).apply(flag)
    assert bool(trace[flag].steps) == (use == "nothing")


def test_distinct_objects_stay_out_of_the_arena():
    assert not memlab.load(OPT / "distinct_objects.mlir").apply("plan-arena")["plan-arena"].steps


def test_the_source_of_a_clone_is_not_written_again():
    result = memlab.load(OPT / "clone_source.mlir").apply("reuse-buffers", "canonicalize").result
    assert result.run().output.split() == ["6", "3"]


def test_an_op_that_already_works_in_place_is_left_alone():
    assert not memlab.load(OPT / "already_in_place.mlir").apply("reuse-buffers")["reuse-buffers"].steps
