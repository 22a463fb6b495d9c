"""Each tool's reports: freshly made where the tool runs here, and written after its format where not."""

import pytest
from support import CASES, require

import memlab
from benchmarks.diagnose.reports import reports
from memlab.diagnose.explaining.report_formats import StackFrame, read_frame

FORMATS = CASES / "formats"


def explained(program, report):
    result = memlab.explain(FORMATS / f"report_{program}.mlir", report)
    return result.fault.kind, result.fault.line, result.evidence


@pytest.mark.parametrize(
    ("program", "tool", "expected"),
    [
        ("df", "hwasan", ("double-free", 4, "lines")),
        ("uaf2", "hwasan", ("use-after-free", 3, "lines")),
        ("inv", "hwasan", ("invalid-free", 3, "lines")),
        ("uaf2", "tsan", ("use-after-free", 3, "lines")),
        ("df", "scudo", ("double-free", 4, "kind")),
        ("glob", "scudo", ("invalid-free", 4, "kind")),
        ("inv", "tcmalloc", ("invalid-free", 3, "kind")),
        ("df", "tcmalloc-debug", ("double-free", 4, "kind")),
    ],
)
def test_a_fresh_report(program, tool, expected):
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    assert explained(program, reports(FORMATS / f"report_{program}.mlir", tools=(tool,))[tool]) == expected


@pytest.mark.parametrize(
    ("program", "report", "expected"),
    [
        ("glob", "asan_unsymbolized_global", ("invalid-free", 4, "kind")),
        ("uaf", "asan_vs_style", ("use-after-free", 3, "lines")),
        ("uaf2", "valgrind_call_site", ("use-after-free", 3, "lines")),
    ],
)
def test_a_saved_report(program, report, expected):
    assert explained(program, FORMATS / f"{report}.txt") == expected


@pytest.mark.parametrize(
    "message",
    ["*** error for object 0x6000: pointer being freed was not allocated", "Double free of object 0x6000"],
)
def test_macos(message):
    report = f"a.out(71,0x1e2) malloc: {message}\n    frame #4: 0x0000000100003f50 a.out`mlir_main at df.mlir:4:3\n"
    assert explained("df", report) == ("double-free", 4, "lines")


KERNEL = """module attributes {gpu.container_module} {
gpu.module @kernels { gpu.func @read(%m: memref<f32>) kernel {
  %v = memref.load %m[] : memref<f32>
  gpu.return } }
func.func @main() {
  %c1 = arith.constant 1 : index
  %m = gpu.alloc () : memref<f32>
  gpu.dealloc %m : memref<f32>
  gpu.launch_func @kernels::@read blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%m : memref<f32>)
  return } }"""


def test_compute_sanitizer():
    report = """========= COMPUTE-SANITIZER
========= Invalid __global__ read of size 4 bytes
=========     at read+0x30 in k.mlir:3
=========     by thread (0,0,0) in block (0,0,0)
=========     Address 0x7f71b9e01360 is out of bounds
=========     Saved host backtrace up to driver entry point at kernel launch time
=========         Host Frame: mgpuLaunchKernel [0x83cb7] in libmlir_cuda_runtime.so
=========         Host Frame: main in k.mlir:9 [0xab50] in a.out
========= ERROR SUMMARY: 1 error
"""
    result = memlab.explain(KERNEL, report)
    assert (result.fault.kind, result.fault.line, result.evidence) == ("use-after-free", 9, "lines")


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("#0 0x559a in get a.mlir(3,8)", 8),
        ("#0 0x559a in get a.mlir(3)", 0),
        ("#0 get a.mlir:3:8 (a.out+0xe92a7) (BuildId: 14e1)", 8),
        ("3   a.out   0x0000000100003f50 get + 40 (a.mlir:3)", 0),
        ("=========     at 0x3b0 in a.mlir:3:get(float*)", 0),
    ],
)
def test_frames(line, column):
    assert read_frame(line) == StackFrame("get", "a.mlir", 3, column)
