"""A program remembers its checks."""

import memlab

LEAKS = "func.func @main() {\n  %a = memref.alloc() : memref<4xf32>\n  return\n}"
FREES = LEAKS.replace("return", "memref.dealloc %a : memref<4xf32>\n  return")


def test_a_proof_that_excuses_no_leak_serves_the_stricter_check():
    program = memlab.load(FREES)
    assert program.check(leaks_pending=True) is program.check(leaks_pending=False)


def test_a_pending_leak_is_still_a_fault_in_the_stricter_check():
    program = memlab.load(LEAKS)
    assert program.check(leaks_pending=True).verdict == "safe"
    assert program.check(leaks_pending=False).verdict == "fault"
