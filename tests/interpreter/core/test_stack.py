"""The stack grows as that of compiled code does."""

import pytest

import memlab

ALLOCA = "%tile = memref.alloca() : memref<1048576xi8>"
START = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"


def run(body, count):
    callee = f"func.func private @leaf() {{\n{ALLOCA}\nreturn\n}}"
    return memlab.load(f"func.func @f(%n: index) {{\n{START}{body}\nreturn\n}}\n{callee}").run("f", count)


def loop(body):
    return f"scf.for %i = %c0 to %n step %c1 {{\n{body}\n}}"


BRANCHES = f"""cf.br ^head(%c0 : index)
^head(%i: index):
{ALLOCA}
%next = arith.addi %i, %c1 : index
%more = arith.cmpi ult, %next, %n : index
cf.cond_br %more, ^head(%next : index), ^done
^done:"""
RECURSION = f"""{ALLOCA}
%rest = arith.subi %n, %c1 : index
%more = arith.cmpi ugt, %rest, %c0 : index
scf.if %more {{ func.call @f(%rest) : (index) -> () }}"""


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (loop(ALLOCA), "9 iterations of the scf.for on line 4"),
        (BRANCHES, "9 iterations of the loop through ^head"),
        (RECURSION, "9 calls"),
    ],
)
def test_an_overflow_names_the_alloca_and_its_loop(body, words):
    assert run(body, 8).verdict == "safe"
    result = run(body, 12)
    (fault,) = result.faults
    assert (fault.kind, fault.op.name) == ("stack-overflow", "memref.alloca")
    assert "%tile takes" in fault.message and words in fault.message
    assert (
        result.to_json()["peak_stack_bytes"] == 12 << 20 and "peak stack 12,582,912 bytes" in result.summary()
    )


@pytest.mark.parametrize("body", [f"memref.alloca_scope {{\n{ALLOCA}\n}}", "func.call @leaf() : () -> ()"])
def test_a_scope_or_a_call_gives_the_stack_back(body):
    result = run(loop(body), 100)
    assert (result.verdict, result.peak_stack_bytes) == ("safe", 1 << 20)


def test_the_alloca_that_takes_the_most_is_named():
    (fault,) = run(loop(ALLOCA) + "\n%last = memref.alloca() : memref<i8>", 8).faults
    assert repr(fault.value) == "%tile"
