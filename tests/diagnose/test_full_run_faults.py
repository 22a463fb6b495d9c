"""`blame` and `explain` on the faults that only a full run shows. The reports are real."""

from pathlib import Path

import pytest
from support import CASES, require

import memlab

REPORTS = Path(__file__).parent / "explaining" / "reports"
FOLDER = CASES / "full_runs"
COPYING = "--pass-pipeline=builtin.module(func.func(affine-data-copy-generate{generate-dma=false fast-mem-space=0}))"


@pytest.mark.parametrize(
    ("name", "kind", "lines"),
    [
        ("unset_branch", "uninitialized-read", (7, 15)),
        ("unset_slot", "uninitialized-read", (7, 15)),
        ("alloca_in_loop", "stack-overflow", (7, 7)),
    ],
)
def test_reports_are_explained(name, kind, lines):
    program, reports = memlab.load(FOLDER / f"{name}.mlir"), sorted(REPORTS.glob(f"{name}.*"))
    assert reports
    for report in reports:
        result = memlab.explain(program, report)
        assert (result.fault.kind, result.fault.line, result.fault.allocation_op.line) == (kind, *lines)
        assert result.evidence != "stale lines"


def test_a_bare_segmentation_fault_may_be_an_overflow():
    assert (
        memlab.explain(FOLDER / "alloca_in_loop.mlir", "Segmentation fault\n").fault.kind == "stack-overflow"
    )


def test_a_report_that_no_run_bears_out_is_undecided():
    repaired = (FOLDER / "unset_branch.mlir").read_text().replace("constant 1", "constant 0")
    assert memlab.explain(repaired, REPORTS / "unset_branch.msan.txt").verdict == "undecided"


@pytest.mark.parametrize(
    ("name", "passes", "guilty", "kind"),
    [
        ("copy_out_unfilled_gaps", COPYING, "affine-data-copy-generate", "uninitialized-read"),
        (
            "transfer_alloca_in_loop",
            "--convert-vector-to-scf --convert-scf-to-cf",
            "convert-vector-to-scf",
            "stack-overflow",
        ),
        (
            "matmul_unfilled_accumulator",
            "--one-shot-bufferize --buffer-deallocation-pipeline",
            None,
            "uninitialized-read",
        ),
    ],
)
def test_the_pass_that_brings_one_is_blamed(name, passes, guilty, kind):
    require("mlir-opt-22")
    result = memlab.blame(
        FOLDER / f"{name}.mlir", [passes] if passes is COPYING else passes, opt_tool="mlir-opt-22"
    )
    assert (result.verdict, result.pass_name, result.fault.kind) == ("fault", guilty, kind)
