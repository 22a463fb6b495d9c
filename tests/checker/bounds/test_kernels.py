"""A slice of benchmarks/checker/bounds.py."""

import support

from benchmarks.checker import bounds

SLICE = {
    "matvec": ["tiled, peeled, blocks", "masked vectors, loops"],
    "tensor_chain": ["tiled, fused"],
    "scale": ["affine tiled, blocks"],
    "reverse": ["affine unrolled"],
    "compact": ["unrolled"],
}


def cases():
    support.require("mlir-opt-22")
    return [case for name, schedules in SLICE.items() for case in bounds.schedules([name], schedules)]


def test_schedules_ask_no_more_than_their_inputs():
    assert {*bounds.judge_schedules(cases())} == {"proved", "as the input"}


def test_mutants_that_overrun_natively_get_a_witness():
    support.require("clang-22")
    assert {*bounds.judge_mutants(bounds.mutants(cases(), 10))} - {"no native overrun"} == {"witness"}
