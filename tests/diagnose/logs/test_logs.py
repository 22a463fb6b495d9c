"""Each stage of a log must be what the tool prints when it stops after that pass."""

import os
import re
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from real_logs import log_of, opt
from support import CASES

import memlab
from memlab.diagnose import is_log, load_log
from memlab.diagnose.blaming.op_diff import changes
from memlab.diagnose.logs import log as log_module
from memlab.diagnose.logs.op_matching import nodes
from memlab.errors import InputError, MemlabError

SHIPPED = CASES / "reports" / "view_shift_retained_freed.print-ir-after-all.log"
PROGRAM = """
#flip = affine_map<(d0) -> (3 - d0)>
#same = affine_map<(d0) -> (d0)>
memref.global "private" constant @table : memref<4xi32> = dense<[1, 2, 3, 4]>
func.func private @sink(memref<4xi32>)
func.func @"odd name"(%n: index, %out: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %zero to %n step %c1 {
    %t = memref.alloc() : memref<4xi32>
    %g = memref.get_global @table : memref<4xi32>
    linalg.generic {indexing_maps = [#flip, #same], iterator_types = ["parallel"]} ins(%g : memref<4xi32>) outs(%t : memref<4xi32>) {
    ^bb0(%x: i32, %y: i32):
      linalg.yield %x : i32
    }
    %v = memref.load %t[%c0] : memref<4xi32>
    memref.store %v, %out[%c0] : memref<4xi32>
  }
  return
}
func.func @main() {
  %c2 = arith.constant 2 : index
  %two = arith.constant 2 : index
  %a = memref.alloc() : memref<4xi32>
  func.call @"odd name"(%c2, %a) : (index, memref<4xi32>) -> ()
  func.call @"odd name"(%two, %a) : (index, memref<4xi32>) -> ()
  func.call @sink(%a) : (memref<4xi32>) -> ()
  return
}
"""
PASSES = [
    "symbol-dce",
    "func.func(cse)",
    "func.func(buffer-loop-hoisting)",
    "func.func(lower-affine)",
    "ownership-based-buffer-deallocation",
    "func.func(canonicalize)",
    "bufferization-lower-deallocations",
]
NAMES = [re.sub(r"func.func\((.*)\)", r"\1", name) for name in PASSES]
AFTER, BEFORE, ONE_THREAD = (
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-before-all",
    "--mlir-disable-threading",
)


def pipeline(passes):
    return f"--pass-pipeline=builtin.module({','.join(passes)})"


@cache
def printed(text):
    """The functions and globals of a module, whatever their order and locations."""
    return sorted(re.split(r"\n(?=  \w|}$)", opt(text, "--mlir-print-local-scope").stdout.strip()))


def assert_stages(log, names, passes=PASSES, text=PROGRAM, tool="mlir-opt-22"):
    assert [stage.name for stage in log] == names
    all_names = ["input"] + [re.sub(r".*\(|\)", "", name) for name in passes]
    count = -1
    for stage in log:
        count = all_names.index(stage.name, count + 1)
        expected = opt(text, pipeline(passes[:count]), tool=tool).stdout
        assert printed(stage.program.module.source.text) == printed(expected), stage.name


@pytest.mark.parametrize(
    "flags",
    [
        [AFTER],
        [AFTER, ONE_THREAD, "--mlir-print-op-generic"],
        [AFTER, ONE_THREAD, "--mlir-print-ir-module-scope", "--mlir-print-debuginfo"],
    ],
    ids=" ".join,
)
def test_after_dumps(flags):
    assert_stages(load_log(log_of(PROGRAM, pipeline(PASSES), *flags)), NAMES)


def test_mlir_19():
    log = load_log(log_of(PROGRAM, pipeline(PASSES), tool="mlir-opt-19"))
    assert_stages(log, NAMES, tool="mlir-opt-19")


@pytest.mark.parametrize("more", [[AFTER], [AFTER, "--mlir-print-ir-after-change"]], ids=" ".join)
def test_before_and_after_dumps_show_the_input(more):
    passes = [*PASSES, "symbol-dce"]
    log = load_log(log_of(PROGRAM, pipeline(passes), BEFORE, *more))
    last = log.stages.pop()
    assert_stages(log, ["input", *NAMES])
    assert last.name == "symbol-dce"


@pytest.mark.parametrize("more", [[], [ONE_THREAD, "--mlir-print-ir-module-scope"]], ids=" ".join)
def test_before_dumps_show_all_but_the_last_output(more):
    log = load_log(log_of(PROGRAM, pipeline(PASSES), BEFORE, *more))
    last = log.stages.pop()
    assert_stages(log, ["input", *NAMES[:-1]])
    with pytest.raises(InputError, match="does not show the IR after bufferization-lower-deallocations"):
        last.program  # noqa: B018
    assert last.verdict == "undecided"


def test_after_change_dumps_leave_out_functions_and_passes():
    passes = ["ownership-based-buffer-deallocation", *PASSES[1:4]]
    log = load_log(log_of(PROGRAM, pipeline(passes), AFTER, "--mlir-print-ir-after-change", ONE_THREAD))
    assert_stages(log, ["ownership-based-buffer-deallocation", "cse", "buffer-loop-hoisting"], passes)


def test_a_log_that_starts_with_functions_borrows_later_globals():
    assert_stages(load_log(log_of(PROGRAM, pipeline(PASSES[1:5]))), NAMES[1:5], PASSES[1:5])


def test_a_log_of_functions_alone_declares_what_is_missing():
    log = load_log(log_of(PROGRAM, pipeline(PASSES[1:3]), AFTER, "--mlir-print-ir-after-change"))
    text = str(log.result)
    assert 'memref.global "private" @table : memref<4xi32>\n' in text
    assert "func.func private @sink(memref<4xi32>)" in text


def test_the_input_fills_in_a_log_of_functions():
    text = log_of(PROGRAM, pipeline(PASSES[1:3]), AFTER, "--mlir-print-ir-after-change")
    log = load_log(text, program=memlab.load(PROGRAM))
    assert_stages(log, ["input", *NAMES[1:3]], PASSES[1:3])


def test_functions_in_the_order_that_threads_finish_them():
    dumps = re.split(r"(?=// -----//)", log_of(PROGRAM, pipeline(PASSES[:5]), ONE_THREAD, AFTER))[1:]
    sink, odd, main = dumps[1:4], dumps[4:7], dumps[7:10]
    mixed = [
        dumps[0],
        main[0],
        main[1],
        odd[0],
        sink[0],
        main[2],
        sink[1],
        odd[1],
        odd[2],
        sink[2],
        dumps[10],
    ]
    assert_stages(load_log("".join(mixed)), NAMES[:5])


def test_nested_modules_and_functions_that_share_a_name():
    twice = "%a = arith.constant 1 : {0}\n%b = arith.constant 1 : {0}\nreturn %a, %b : {0}, {0}"
    function = "func.func @f() -> ({0}, {0}) {{\n" + twice + "\n}}\n"
    text = function.format("i32") + "module @inner {\n" + function.format("i64") + "}"
    passes = ["symbol-dce", "builtin.module(func.func(cse))", "builtin.module(sccp)", "canonicalize"]
    assert_stages(
        load_log(log_of(text, pipeline(passes))), ["symbol-dce", "cse", "sccp", "canonicalize"], passes, text
    )


def test_a_folder_of_dumps(tmp_path):
    opt(PROGRAM, pipeline(PASSES), AFTER, BEFORE, f"--mlir-print-ir-tree-dir={tmp_path}")
    assert is_log(tmp_path)
    assert_stages(load_log(tmp_path), ["input", *NAMES])
    assert all(stage.place.startswith(f"in {tmp_path}") for stage in load_log(tmp_path).stages[1:])


def test_passes_between_chosen_dumps_are_not_hidden():
    chosen = [
        f"--mlir-print-ir-{when}=symbol-dce,bufferization-lower-deallocations" for when in ("before", "after")
    ]
    log = load_log(log_of(PROGRAM, pipeline(PASSES), *chosen))
    assert [stage.name for stage in log] == ["input", "symbol-dce", "unlogged-passes", NAMES[-1]]


def _noisy(text):
    warning = 'in.mlir:3:1: warning: odd\nfunc.func @f() {\n^\nin.mlir:3:1: note: see current operation:\n"func.func"() ({\n}) : () -> ()\n'
    return "$ mlir-opt in.mlir\n" + text.replace("// -----// IR", warning + "// -----// IR") + "module {\n}\n"


SAVED_AS = {
    "crlf and bom": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "colours": lambda text: re.sub(r"(?m)^(// -----.*|})$", "\x1b[1;32m\\1\x1b[0m", text).encode(),
    "times": lambda text: "".join(
        f"2031-01-01T10:00:{i % 60:02}Z {line}\n" for i, line in enumerate(text.split("\n"))
    ).encode(),
    "lit margin": lambda text: "".join(f"# | {line}".rstrip() + "\n" for line in text.split("\n")).encode(),
    "warnings": lambda text: _noisy(text).encode() + b"caf\xe9",
    "one empty line": lambda text: text.replace("\n\n\n", "\n\n").strip().encode(),
    "options in titles": lambda text: re.sub(r" \(([\w-]+)\) //", r": \1{a=1 b={2}} //", text).encode(),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_logs_as_people_save_them(how, tmp_path):
    path = tmp_path / "pipe line é.log"
    path.write_bytes(SAVED_AS[how](SHIPPED.read_text()))
    clean, log = load_log(SHIPPED), load_log(path)
    assert is_log(path)
    assert [stage.name for stage in log] == [stage.name for stage in clean]
    assert [log[i].program.module.source.text for i in (0, -1)] == [
        clean[i].program.module.source.text for i in (0, -1)
    ]


def test_what_is_no_log(tmp_path):
    one_dump = tmp_path / "one.mlir"
    one_dump.write_text("\n".join(SHIPPED.read_text().split("\n")[:22]))
    assert not any(map(is_log, [one_dump, PROGRAM, b"\0\xff", tmp_path / "missing", "-", tmp_path]))
    for source in (b"", PROGRAM, tmp_path):
        with pytest.raises(InputError, match="no IR dumps"):
            load_log(source)
    with pytest.raises(InputError, match="cannot read the file"):
        load_log(tmp_path / "missing.log")


def test_a_cut_dump_and_a_changed_file_are_said_to_be_so(tmp_path):
    path = tmp_path / "cut.log"
    path.write_text(SHIPPED.read_text()[:-200])
    log = load_log(path)
    with pytest.raises(InputError, match=r"cut.log:224:1: error: the dump is cut short"):
        log[-1].program  # noqa: B018
    assert log[-2].program.functions
    os.truncate(path, 10)
    with pytest.raises(InputError, match="has changed"):
        log[0].program  # noqa: B018


def test_ids_hold_in_any_order_of_loading_and_after_a_stage_was_dropped(monkeypatch):
    monkeypatch.setattr(log_module, "_KEPT_BYTES", 0)
    log = load_log(SHIPPED)
    first = log[7].program
    ids = [node.id for node in nodes(first.module)]
    views = {
        op.results[0].id
        for i in (2, 0, 5, 1, 6, 3, 4, 7)
        for op in log[i].program.module.walk()
        if op.name == "memref.view"
    }
    assert len(views) == 1
    assert log[7].program is not first
    assert [node.id for node in nodes(log[7].program.module)] == ids


def test_changes_name_what_a_pass_moved():
    log = load_log(log_of(PROGRAM, pipeline(PASSES)))
    found = changes(log["cse"].program.module, log["buffer-loop-hoisting"].program.module)
    assert [(change.action, change.op.name) for change in found] == [("moved", "memref.alloc")]


@given(st.data())
def test_damaged_logs_give_no_traceback(data):
    lines = log_of(PROGRAM, pipeline(PASSES[:3]), AFTER, BEFORE, ONE_THREAD).split("\n")
    for _ in range(data.draw(st.integers(1, 4))):
        i, j = (data.draw(st.integers(0, len(lines) - 1)) for _ in range(2))
        lines[i : i + data.draw(st.integers(0, 3))] = [lines[j][: data.draw(st.integers(0, 90))]]
    log = load_log("\n".join(lines))
    try:
        assert log[data.draw(st.integers(0, len(log) - 1))].program.module.root.regions
    except MemlabError as error:
        assert str(error)
