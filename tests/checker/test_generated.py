import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, corpus_rows, require

import memlab
from benchmarks.checker import mutations as checker_mutations
from benchmarks.checker import scaling as checker_scaling
from harness import generator
from memlab.checker.symbolic import solver, terms
from memlab.checker.symbolic.decision_diagrams import Diagrams
from memlab.checker.symbolic.integers import Integers


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_every_stage_of_deallocation_is_proved(seed):
    trace = memlab.load(generator.program(seed, main=None)).deallocate()
    assert {stage.verdict for stage in trace} == {"safe"}
    assert not trace.result.check().unsettled


def test_mutants_are_judged_as_native_runs_judge_them():
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    mutants = [*checker_mutations.mutants(0, wide=False), *checker_mutations.mutants(1)]
    assert {judgement for _, judgement, _ in checker_mutations.sweep(mutants)} == {"safe", "fault"}


@pytest.mark.parametrize("shape", checker_scaling.SHAPES)
def test_work_is_linear(shape):
    """Without its fixed allowance, a proof has only a constant for each op."""
    program = memlab.load(checker_scaling.SHAPES[shape](300)).deallocate().result
    assert program.check(max_work=20_000).verdict == "safe"


@pytest.mark.parametrize("shape", ["ifs", "diamonds", "loops", "wide"])
def test_mlirs_lowered_output_is_proved(shape):
    require("mlir-opt-22")
    trace = memlab.load(checker_scaling.SHAPES[shape](8), opt_tool="mlir-opt-22").apply(
        "upstream:buffer-deallocation-pipeline"
    )
    assert trace.result.check().verdict == "safe"


def test_a_shifted_view_goes_wrong_only_once_lowered():
    program = memlab.load(CASES / "passes" / "view_shift_retained_freed.mlir")
    trace = program.apply(
        "ownership-based-buffer-deallocation", "bufferization-lower-deallocations", upstream=True
    )
    assert [stage.verdict for stage in trace] == ["safe", "safe", "fault"]


@settings(max_examples=150)
@given(st.sampled_from(terms.OPERATIONS), st.integers(-128, 127), st.integers(-9, 9))
def test_the_solver_and_constant_folding_agree(name, a, b):
    b = {0: 4, 1: 16}[b % 2] if name in terms.RESIZES else b
    expected = terms.fold(name, 8, a, b)
    if expected is None:
        return
    d = Diagrams()
    d.fuel = 1000
    integers = Integers(d)
    x = integers.unknown(8)
    result = integers.apply(name, 8, x, d.leaf(b))
    if name in terms.COMPARISONS:
        agrees = result if expected else d.negate(result)
    else:
        agrees = integers.apply("eq", b if name in terms.RESIZES else 8, result, d.leaf(expected))
    assert solver.solve(integers, d.both(integers.apply("eq", 8, x, d.leaf(a)), d.negate(agrees))) is False


def test_the_corpus_is_decided():
    require("mlir-opt-22")
    contracts = CASES.parent / "corpus_contracts.toml"
    programs = (
        memlab.load(row["path"], opt_tool="mlir-opt-22", contracts=contracts) for row in corpus_rows()
    )
    verdicts = [program.check().verdict for program in programs]
    assert verdicts.count("undecided") <= 0.05 * len(verdicts)
