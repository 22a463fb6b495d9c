"""A log made with --split-input-file holds a compilation for each part."""

import pytest
from real_logs import log_of
from support import CASES

import memlab

TOOL = "mlir-opt-22"
DEALLOCATE = "--buffer-deallocation-pipeline"


def split_log(names, *flags):
    text = "\n// -----\n".join((CASES / "passes" / f"{name}.mlir").read_text() for name in names)
    return log_of(text, "--split-input-file", *flags)


@pytest.mark.parametrize(
    "flags",
    [
        (DEALLOCATE,),
        (DEALLOCATE, "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"),
        ("--buffer-hoisting", DEALLOCATE, "--buffer-loop-hoisting"),
    ],
)
def test_one_part_is_not_taken_for_a_miscompile_of_another(flags):
    log = memlab.load_log(split_log(["return_same_twice", "unranked_result"] * 2, *flags), opt_tool=TOOL)
    assert len(log.compilations()) == 4
    assert len({tuple(stage.name for stage in part.stages) for part in log.compilations()}) == 1
    assert memlab.blame(log).kind != "wrong-result"


@pytest.mark.parametrize("first", ["return_same_twice", "refuse_cf_loop"])
def test_the_broken_part_is_blamed(first):
    log = split_log([first, "view_shift_retained_freed", "execute_region"], DEALLOCATE)
    result = memlab.blame(log, opt_tool=TOOL)
    assert (result.pass_name, result.kind) == ("bufferization-lower-deallocations", "use-after-free")
    assert result.summary.startswith("Number 2 of the log's 3 compilations")


def test_a_short_pipeline_is_split_where_the_symbols_change():
    text = "func.func @f() { return }\n// -----\nfunc.func @g() { return }"
    log = memlab.load_log(log_of(text, "--split-input-file", "--cse"), opt_tool=TOOL)
    assert len(log.compilations()) == 2


@pytest.mark.parametrize(
    "passes", [("--cse", "--canonicalize") * 2, ("--cse", "--canonicalize", "--sccp") * 3]
)
def test_a_pipeline_that_repeats_itself_is_one_compilation(passes):
    log = memlab.load_log(split_log(["execute_region"], *passes), opt_tool=TOOL)
    assert log.compilations() == [log]
