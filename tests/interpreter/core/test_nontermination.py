"""A run that cannot finish is left early, and no other is."""

import pytest
from small_functions import ALLOC, FREE, function

NUMBERS = "%many = arith.constant 200000 : index\n"
NEXT = "%next = arith.addi %i, %c1 : index\n"
CELL = "%cell = memref.alloca() : memref<index>\nmemref.store %c0, %cell[] : memref<index>\n"
COUNT_IN_MEMORY = (
    "%old = memref.load %cell[] : memref<index>\n%new = arith.addi %old, %c1 : index\n"
    "memref.store %new, %cell[] : memref<index>\n%go = arith.cmpi ult, %new, %many : index\n"
)
BELOW = "%go = arith.cmpi ult, %i, %many : index\n"


def while_loop(test, body, passed):
    return (
        f"%r = scf.while (%i = %c0) : (index) -> index {{\n{test}scf.condition(%go) %i : index\n"
        f"}} do {{\n^body(%i: index):\n{body}scf.yield {passed} : index\n}}"
    )


def branch_loop(test, body, passed):
    return (
        f"cf.br ^head(%c0 : index)\n^head(%i: index):\n{test}cf.cond_br %go, ^body, ^out\n"
        f"^body:\n{body}cf.br ^head({passed} : index)\n^out:"
    )


@pytest.mark.parametrize("loop", [while_loop, branch_loop])
@pytest.mark.parametrize(
    ("test", "body", "passed"),
    [
        pytest.param("%go = arith.constant true\n", NEXT, "%next", id="always true"),
        pytest.param(BELOW, NEXT, "%i", id="the counter is not passed on"),
    ],
)
def test_a_loop_that_never_ends_is_left_early(loop, test, body, passed):
    result = function(NUMBERS + loop(test, body, passed)).run("f")
    assert result.verdict == "undecided" and "never ends" in result.reason and result.steps < 600_000


@pytest.mark.parametrize("loop", [while_loop, branch_loop])
@pytest.mark.parametrize(
    ("test", "body", "passed"),
    [
        pytest.param(BELOW, NEXT, "%next", id="a carried counter"),
        pytest.param(COUNT_IN_MEMORY, "", "%i", id="a counter in memory"),
    ],
)
def test_a_long_loop_that_ends_is_run_to_its_end(loop, test, body, passed):
    result = function(NUMBERS + CELL + loop(test, body, passed)).run("f")
    assert result.verdict == "safe" and result.steps > 600_000


def test_a_loop_with_more_trips_than_the_budget_is_left_early():
    bound = "%n = arith.constant 1000000000000 : index\n"
    result = function(f"{bound}scf.for %i = %c0 to %n step %c1 {{\n{ALLOC}{FREE}}}").run("f")
    assert "1,000,000,000,000 trips" in result.reason and result.steps < 700_000


def test_a_fault_in_a_loop_that_never_ends_is_still_found():
    store = "memref.store %k, %big[%i] : memref<50000xi32>\n"
    loop = while_loop("%go = arith.constant true\n", store + NEXT, "%next")
    (fault,) = function("%big = memref.alloca() : memref<50000xi32>\n" + loop).run("f").faults
    assert fault.kind == "out-of-bounds"
