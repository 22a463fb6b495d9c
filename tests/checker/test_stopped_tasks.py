"""The host goes on while a task fails, so what stops a task rules out nothing that the host does."""

import pytest
from support import require

import memlab

PROGRAM = """
func.func private @abort()
func.func private @insist(%holds: i1) {{
  cf.assert %holds, "too far"
  return
}}
func.func private @spin(%again: i1) {{
  scf.if %again {{ func.call @spin(%again) : (i1) -> () }}
  return
}}
func.func @f(%n: index) {{
  %size = arith.constant 4 : index
  %a = memref.alloc() : memref<4xindex>
  %fits = arith.cmpi ult, %n, %size : index
  %t = async.execute {{
    {stop}
    async.yield
  }}
  {host}
  memref.dealloc %a : memref<4xindex>
  async.await %t : !async.token
  return
}}"""
STOPS = [
    'cf.assert %fits, "too far"',
    "func.call @insist(%fits) : (i1) -> ()",
    "func.call @abort() : () -> ()",
]


def check(stop, host):
    require("mlir-opt-22")
    return memlab.load(PROGRAM.format(stop=stop, host=host), opt_tool="mlir-opt-22").check()


@pytest.mark.parametrize("stop", STOPS)
def test_a_double_free_is_not_ruled_out(stop):
    assert check(stop, "scf.if %fits {} else { memref.dealloc %a : memref<4xindex> }").lifetimes != "proved"


@pytest.mark.parametrize("stop", STOPS)
def test_an_overrun_is_not_ruled_out(stop):
    result = check(stop, "memref.store %n, %a[%n] : memref<4xindex>")
    assert (result.lifetimes, result.bounds) == ("proved", "undecided")


SPINS = [
    "scf.while : () -> () { scf.condition(%fits) } do { scf.yield }",
    "%yes = arith.constant true\nscf.while : () -> () { scf.condition(%yes) } do { scf.yield }",
    "func.call @spin(%fits) : (i1) -> ()",
]


@pytest.mark.parametrize("spin", SPINS)
def test_a_task_that_never_ends_hides_no_double_free(spin):
    assert check(spin, "scf.if %fits { memref.dealloc %a : memref<4xindex> }").lifetimes != "proved"


def test_a_task_with_a_counted_loop_is_proved():
    loop = "%one = arith.constant 1 : index\nscf.for %i = %size to %n step %one { func.call @insist(%fits) : (i1) -> () }"
    assert check(loop, "").verdict == "safe"
