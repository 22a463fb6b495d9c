"""Seeded random programs that are valid, and print enough to expose wrong aliasing.

    python -m harness.generator SEED [SIZE] [--wide] [--on FEATURE...] [--tensors]

    program(7)                       @tested, its helpers, and a @main that runs it on all of INPUTS
    program(7, main=[(1, 0, 2)])     a @main for one input
    program(7, main=None)            no @main; add one later, even to a pass's output, with `with_main`
    program(7, cf_loops=False)       any of FEATURES can be switched
    program(7, **wide(7))            with some of the WIDE features, which are off by default
    program(7, own_frees=True)       it frees every buffer itself, and so is safe without any pass
    program(7, **UPSTREAM_ACCEPTS)   only what mlir-opt-22's deallocation pipeline takes (or crashes on)
    program(7, **UPSTREAM_CORRECT)   and, of that, only what it compiles correctly
    tensor_program(7)                a program on tensors, for a whole compile; it has no switches

An entry point takes two `i1` and one `index`, and no value of the index leads out of bounds. The output stays
the same when a function returns a clone of a buffer that it does not own, unless `observable_clones` is set.
"""

from harness.generator.features import FEATURES, UPSTREAM_ACCEPTS, UPSTREAM_CORRECT, WIDE, wide
from harness.generator.features.unrelated import UNRELATED
from harness.generator.programs import INPUTS, Input, entry_points, program, with_main
from harness.generator.tensors import tensor_program

__all__ = [
    "FEATURES",
    "INPUTS",
    "UNRELATED",
    "UPSTREAM_ACCEPTS",
    "UPSTREAM_CORRECT",
    "WIDE",
    "Input",
    "entry_points",
    "program",
    "tensor_program",
    "wide",
    "with_main",
]
