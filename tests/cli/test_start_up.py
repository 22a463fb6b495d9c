"""A small command spends most of its time on imports, so it must import only what its input needs."""

import subprocess
import sys

import pytest
from support import CASES

HEAVY = (
    *("numpy", "pandas", "z3", "IPython", "anywidget", "tqdm", "iree", "concurrent", "multiprocessing"),
    *("dataclasses", "inspect", "traceback", "html", "logging", "hashlib", "tempfile", "tomllib"),
    *("memlab.widgets", "memlab.diagnose", "memlab.course", "memlab.memory", "memlab.trace"),
    *(
        "memlab.semantics.pointers.following",
        "memlab.interpreter.ops.pointers",
        "memlab.interpreter.ops.batched",
    ),
)
INTERPRETER = ("memlab.interpreter.core", "memlab.interpreter.ops")
PASSES = ("memlab.passes", "memlab.analysis")
PROGRAM = """
func.func @f(%n: index, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.alloc(%n) : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    memref.store %x, %a[%i] : memref<?xf32>
  }
  FREE
  return
}
"""
SCRIPT = "import sys; from memlab.cli import main; print(main(sys.argv[1:]), *sys.modules, file=sys.stderr)"


@pytest.mark.parametrize(
    ("command", "text", "status", "unneeded"),
    [
        ("check", PROGRAM.replace("FREE", "memref.dealloc %a : memref<?xf32>"), 0, PASSES + INTERPRETER),
        ("check", (CASES / "faulty" / "zero_trip_result_is_init.mlir").read_text(), 1, PASSES),
        (
            "opt",
            PROGRAM.replace("FREE", ""),
            0,
            ("memlab.checker.proof", "memlab.checker.domain", *INTERPRETER),
        ),
    ],
    ids=["safe", "faulty", "opt"],
)
def test_a_small_command_imports_only_what_it_needs(command, text, status, unneeded):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, command, "-"], input=text, capture_output=True, text=True
    )
    given_status, *modules = done.stderr.split()
    assert given_status == str(status)
    assert set(modules) & {*HEAVY, *unneeded} == set()
