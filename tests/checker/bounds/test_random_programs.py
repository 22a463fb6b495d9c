"""What the prover claims of random programs must hold in the interpreter."""

import random

from hypothesis import example, given, settings
from hypothesis import strategies as st

import memlab
from harness import index_programs
from memlab.checker.bounds.terms import TRUE
from memlab.checker.replay.overrun_runs import for_arguments

EDGES = (-128, -127, -5, -1, 0, 1, 2, 3, 8, 19, 20, 21, 64, 126, 127)
STEPS = 3000


def hold_to_runs(program, seed):
    result, rng = program.check(max_steps=50_000), random.Random(seed)
    for _ in range(40 if result.bounds != "undecided" else 0):
        inputs = [rng.choice([*EDGES, rng.randint(-128, 127)]) for _ in "xy"]
        run = program.run(f"f{seed}", *inputs, max_steps=STEPS, lifetimes_only=True)
        if result.bounds == "fault":
            assert run.verdict != "safe", inputs
        elif all(for_arguments(each.formula, inputs) is TRUE for each in result.requires):
            assert not run.faults, inputs
    for each in result.requires:
        assert for_arguments(each.formula, each.witness.arguments) is not TRUE
    return result.bounds


@settings(max_examples=25, deadline=None, derandomize=True)
@example(19)  # the count of trips after a loop is not just any count
@given(st.integers(0, 10_000))
def test_runs_agree_with_the_result(seed):
    hold_to_runs(memlab.load(index_programs.function(seed)), seed)
