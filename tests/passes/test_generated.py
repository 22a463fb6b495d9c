import random

import pytest
from support import corpus_rows, require, run_natively

import memlab
from benchmarks.passes.corpus import CONTRACTS, outcome
from benchmarks.passes.generated import problems
from harness import generator
from memlab.semantics.dialects import BUILTIN_DIALECTS


@pytest.mark.parametrize("first", [0, 4])
def test_generated_programs_are_proved_and_print_the_same(first):
    assert list(problems(range(first, first + 4))) == []


def test_generated_programs_run_clean_natively():
    assert run_natively("func.func @main() { return }").verdict == "safe"
    assert list(problems(range(100, 105), natively=True)) == []
    assert problems([0, 1, 3], wide=True, natively=True) == []


@pytest.mark.parametrize("seed", range(6))
def test_a_dropped_free_is_made_up_for(seed):
    program = memlab.load(generator.program(seed, 10))
    lines = str(program.deallocate().result).split("\n")
    frees = [i for i, line in enumerate(lines) if "memref.dealloc" in line]
    del lines[random.Random(seed).choice(frees)]
    run = memlab.load("\n".join(lines)).deallocate().result.run()
    assert (run.verdict, run.output) == ("safe", program.run().output)


def test_corpus_files_are_accepted_or_have_a_fault():
    require("mlir-opt-22")
    rows = [row for row in corpus_rows() if row["dialects"] <= BUILTIN_DIALECTS | {"test"}][::5]
    verdicts = [outcome(row["path"], "deallocate", CONTRACTS)[0] for row in rows]
    assert verdicts.count("accepted") + verdicts.count("refused for its fault") >= 0.95 * len(rows)
