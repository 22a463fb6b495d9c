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


def printing(*numbers):
    part = """func.func @only_in_{0}() {{
      return
    }}
    func.func @main() {{
      %unused = arith.constant 0 : i8
      %c = arith.constant {0} : i32
      vector.print %c : i32
      return
    }}"""
    return "\n// -----\n".join(map(part.format, numbers))


HOIST, LOOP_HOIST = "--buffer-hoisting", "--buffer-loop-hoisting"
BEFORE, AFTER = "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"
SHORT = [
    ("--cse",),
    (HOIST,),
    ("--cse", HOIST),
    (HOIST, "--cse"),
    (HOIST, LOOP_HOIST),
    (HOIST, "--cse", HOIST),
    ("--cse", HOIST, "--cse"),
    (HOIST, LOOP_HOIST, "--cse", HOIST),
]
PRINTING = [(AFTER,), (BEFORE,), (BEFORE, AFTER), (AFTER, "--mlir-print-ir-after-change")]


@pytest.mark.parametrize(("passes", "shown"), [*zip(SHORT, PRINTING * 2), *zip(SHORT, PRINTING[::-1] * 2)])
def test_no_pass_is_blamed_for_the_next_input(passes, shown):
    log = log_of(printing(1, 2, 3), "--split-input-file", *passes, *shown)
    if log:
        result = memlab.blame(log, opt_tool=TOOL)
        assert (result.pass_name, result.kind) == (None, None)
        assert result.verdict == "safe" or (result.verdict == "undecided" and "another input" in str(result))


@pytest.mark.parametrize("passes", SHORT[1:6:2], ids=" ".join)
def test_the_input_settles_what_the_log_leaves_open(passes):
    text = printing(1, 2)
    log = log_of(text, "--split-input-file", *passes)
    result = memlab.blame(log, opt_tool=TOOL)
    assert result.verdict == "undecided" and "--split-input-file" in result.summary
    assert memlab.blame(log, program=text, opt_tool=TOOL).verdict == "safe"


def test_a_short_pipeline_that_breaks_a_later_input():
    text = printing(1) + "\n// -----\n" + (CASES / "passes" / "loop_hoist_transpose_carried.mlir").read_text()
    log = log_of(text, "--split-input-file", "--cse", LOOP_HOIST)
    assert memlab.blame(log, opt_tool=TOOL).pass_name == "buffer-loop-hoisting"


def test_a_pass_that_does_its_harm_when_it_runs_again():
    text = (CASES / "passes" / "liveness_transpose.mlir").read_text()
    freed = memlab.load(text).deallocate().result.text()
    free = next(line for line in freed.splitlines() if "memref.dealloc" in line)
    name, type_ = free.split(maxsplit=3)[1::2]
    helper = f"func.func private @free({name}: {type_}) {{\n{free}\nreturn\n}}\n}}"
    hidden = freed.replace(free, f"call @free({name}) : ({type_}) -> ()").rstrip().removesuffix("}") + helper
    log = log_of(hidden, *("--optimize-allocation-liveness", "--inline") * 2)
    assert memlab.blame(log, opt_tool=TOOL).pass_name == "optimize-allocation-liveness"
