"""The reports in reports/ are real; benchmarks/diagnose/reports.py makes them."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from real_logs import opt
from support import CASES, cases, memlab_command, require

import memlab
from memlab.diagnose.explaining.report_formats import StackFrame
from memlab.diagnose.explaining.sanitizer_reports import read_report
from memlab.errors import InputError

REPORTS = Path(__file__).parent / "reports"
GIVEN = CASES / "reports"
ZERO_TRIP = CASES / "faulty" / "zero_trip_result_is_init.mlir"
VIEW_SHIFT = CASES / "passes" / "view_shift_retained_freed.mlir"


def lines_of(fault):
    return [op and op.line for op in (fault.op, fault.free_op, fault.allocation_op)]


@pytest.mark.parametrize("path", cases("faulty"))
def test_real_reports_point_at_the_right_ops(path):
    program = memlab.load(path)
    reports = sorted(REPORTS.glob(f"{path.stem}.*"))
    # ASan's lines are exact. It misses the leaks whose pointer stays on the stack.
    exact = next(report for report in reports if "bare" not in report.name).read_text()
    tops = re.findall(
        r"(?:ERROR|by thread|[Ll]eak of|lost in).*?\.mlir:(\d+)", exact.partition("SUMMARY: Add")[0], re.S
    )
    for report in reports:
        result = memlab.explain(program, report)
        assert f"// expect: {result.fault.kind}\n" in path.read_text()
        assert result.evidence == ("functions" if "bare" in report.name else "lines")
        known = [line for line in lines_of(result.fault) if line]
        assert known[: len(tops)] == [int(line) for line in tops]
        assert all(mapped.op for mapped in result.frames if mapped.frame.line)


def test_a_report_made_just_now():
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    from benchmarks.diagnose.reports import reports

    report = reports(ZERO_TRIP, tools=("asan",))["asan"]
    assert lines_of(memlab.explain(ZERO_TRIP, report).fault) == [20, 19, 9]


@pytest.mark.parametrize("tool", ["asan", "valgrind", "glibc"])
def test_reports_as_people_paste_them(tool):
    text = (GIVEN / f"zero_trip_result_is_init.{tool}.txt").read_text()
    coloured = re.sub(r"(?m)^(.+)$", "\x1b[1m\x1b[31m\\1\x1b[0m", text).replace("\n", "\r\n")
    stamped = re.sub(r"(?m)^", "2031-01-01T10:00:00Z ", text)
    program = memlab.load(ZERO_TRIP)
    for report in (text, b"\xef\xbb\xbf" + coloured.encode(), text.encode("utf-16"), stamped):
        result = memlab.explain(program, report)
        assert lines_of(result.fault) == [20, 19, 9]
        assert result.evidence == ("kind" if tool == "glibc" else "lines")


def test_without_lines_every_fault_of_the_kind_is_listed():
    body = "{\n%a = memref.alloc() : memref<i8>\nmemref.dealloc %a : memref<i8>\nmemref.dealloc %a : memref<i8>\nreturn\n}\n"
    text = f"func.func @f() {body}func.func @g() {body}func.func @h() {{\n%a = memref.alloc() : memref<i8>\nreturn\n}}"
    result = memlab.explain(text, "free(): double free detected in tcache 2")
    assert [(fault.kind, fault.function) for fault in result.faults] == [
        ("double-free", "f"),
        ("double-free", "g"),
    ]
    assert "no line information" in result.summary


def test_a_double_free_behind_a_use_that_the_c_library_cannot_see():
    text = """func.func @f(%c: i1) -> i8 {
      %a = memref.alloc() : memref<i8>
      scf.if %c {
        memref.dealloc %a : memref<i8>
      }
      %v = memref.load %a[] : memref<i8>
      memref.dealloc %a : memref<i8>
      return %v : i8
    }"""
    assert lines_of(memlab.explain(text, "free(): double free detected in tcache 2").fault) == [7, 4, 2]


@pytest.mark.parametrize(
    ("program", "report", "why"),
    [
        ("safe/zero_trip_result_is_init", "zero_trip_result_is_init.asan", "do not fit"),
        ("faulty/select_freed_with_operand", "zero_trip_result_is_init.valgrind", "names @iterate"),
        ("faulty/realloc_then_free_old", "returns_its_argument.asan", "no op at line"),
        ("faulty/dealloc_wrong_condition", "pingpong_early_free.asan-bare", "faults are leak"),
    ],
)
def test_a_report_of_another_program_does_not_fit(program, report, why):
    result = memlab.explain(CASES / f"{program}.mlir", REPORTS / f"{report}.txt")
    assert (result.verdict, result.fault) == ("mismatch", None)
    assert why in result.summary


def test_a_report_of_the_pipelines_output():
    report = GIVEN / "view_shift_retained_freed.asan.txt"
    pipeline = "--buffer-deallocation-pipeline"
    located = opt("", str(VIEW_SHIFT), pipeline, "--mlir-print-debuginfo").stdout
    found = [
        memlab.explain(VIEW_SHIFT, report),
        memlab.explain(VIEW_SHIFT, report, pipeline),
        memlab.explain(located, report),
        memlab.explain(opt("", str(VIEW_SHIFT), pipeline).stdout, report),
    ]
    assert [result.evidence for result in found] == ["lines", "lines", "lines", "stale lines"]
    assert {(r.fault.kind, r.fault.op.name, r.fault.free_op.name) for r in found} == {
        ("use-after-free", "memref.load", "memref.dealloc")
    }
    assert lines_of(found[0].fault) == [20, 14, 9]


def test_passes_that_go_on_to_the_llvm_dialect():
    report = GIVEN / "zero_trip_result_is_init.asan.txt"
    lowering = [
        "--convert-linalg-to-loops",
        "--convert-scf-to-cf",
        "--finalize-memref-to-llvm",
        "--convert-to-llvm",
    ]
    lowered = opt("", str(ZERO_TRIP), *lowering).stdout
    result = memlab.explain(ZERO_TRIP, report, lowering, opt_tool="mlir-opt-22")
    assert (lines_of(result.fault), result.trace[-1].name) == ([20, 19, 9], "convert-to-llvm")
    fault = memlab.explain(lowered, report, opt_tool="mlir-opt-22").fault
    assert (fault.kind, fault.allocation_op.name) == (result.fault.kind, "llvm.call @malloc")


def test_frames_of_other_builds():
    report = """==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x1
    #0 0x7f0  (<unknown module>)
    #1 0x7f1 in f /home/my models/a.mlir:3
    #2 0x7f2 in (anonymous namespace)::run(int, char) /src/x.cpp:10:2
    #3  0x00007f in g (n=1) at b.mlir:7
    #4 0x7f3 in h C:\\work\\c.mlir:4:5
    """
    frames = read_report(report)[0].stacks["faulting"]
    assert [frames[i] for i in (0, 1, 3, 4)] == [
        StackFrame(""),
        StackFrame("f", "/home/my models/a.mlir", 3),
        StackFrame("g", "b.mlir", 7),
        StackFrame("h", "C:\\work\\c.mlir", 4, 5),
    ]


def test_the_command(tmp_path):
    report = GIVEN / "zero_trip_result_is_init.valgrind.txt"
    done = memlab_command("explain", ZERO_TRIP, "--report", "-", stdin=report.read_text())
    assert done.returncode == 1
    assert f"{ZERO_TRIP}:20:3: error: double-free" in done.stdout
    done = memlab_command("explain", CASES / "safe" / ZERO_TRIP.name, "--report", report, "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (2, "mismatch")
    (tmp_path / "empty.txt").touch()
    done = memlab_command("explain", ZERO_TRIP, "--report", tmp_path / "empty.txt")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_displays():
    result = memlab.explain(ZERO_TRIP, GIVEN / "zero_trip_result_is_init.asan.txt")
    assert list(result.to_frame()["op"][:2]) == ["memref.dealloc", "func.call"]
    assert "double-free" in repr(result) and "double-free" in result._repr_html_()


@given(st.data())
def test_damaged_reports_give_no_traceback(data):
    text = data.draw(st.sampled_from(sorted(REPORTS.glob("zero_trip*")))).read_text()[:2200]
    for _ in range(data.draw(st.integers(1, 5))):
        start = data.draw(st.integers(0, len(text)))
        text = (
            text[:start]
            + data.draw(st.text("0123456789:#()\n x", max_size=30))
            + text[start + data.draw(st.integers(0, 200)) :]
        )
    try:
        result = memlab.explain(ZERO_TRIP, text.encode())
        assert result.to_json()["summary"] in str(result)
    except InputError as error:
        assert "holds no error" in str(error)


@pytest.mark.parametrize("tool", ["asan", "valgrind"])
def test_a_report_that_is_cut_short_still_fits(tool):
    program = memlab.load(CASES / "faulty" / "zero_trip_result_is_init.mlir")
    report = (CASES / "reports" / f"zero_trip_result_is_init.{tool}.txt").read_bytes()
    assert {memlab.explain(program, report[:size]).fault.line for size in range(300, len(report), 7)} == {20}
