import subprocess

import pytest
from support import CASES, require

import memlab
from memlab.errors import ToolError

DOUBLE_FREE = CASES / "trust" / "opt_tool_lowers.mlir"
LEAK = "func.func @f() {\n  %a = memref.alloc() : memref<f32>\n  return\n}"


def wrapper(folder, command):
    require("mlir-opt-22")
    path = folder / "my-opt"
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ('mlir-opt-22 --convert-to-llvm "$@"', DOUBLE_FREE),
        ('mlir-opt-22 --canonicalize "$@" 2>/dev/null', DOUBLE_FREE),
        ('sed /dealloc/d | mlir-opt-22 "$@"', DOUBLE_FREE),
        ('mlir-opt-22 --symbol-dce "$@"', LEAK.replace("@f", "private @f")),
        ('mlir-opt-22 --buffer-deallocation-pipeline "$@" 2>/dev/null', LEAK),
    ],
)
def test_a_tool_that_transforms_is_refused(tmp_path, command, source):
    with pytest.raises(ToolError, match="transforms its input"):
        memlab.load(source, opt_tool=wrapper(tmp_path, command))


def test_bytecode_is_watched_too(tmp_path):
    tool = wrapper(tmp_path, 'mlir-opt-22 --canonicalize "$@"')
    code = subprocess.run(["mlir-opt-22", DOUBLE_FREE, "--emit-bytecode"], capture_output=True).stdout
    with pytest.raises(ToolError, match="it ran Canonicalizer"):
        memlab.load(code, opt_tool=tool)


@pytest.mark.parametrize("command", ['mlir-opt-19 "$@"', 'cat | mlir-opt-22 --symbol-dce "$@"'])
def test_a_tool_that_changes_nothing_is_accepted(tmp_path, command):
    require("mlir-opt-19")
    result = memlab.load(DOUBLE_FREE, opt_tool=wrapper(tmp_path, command)).check()
    assert result.faults[0].kind == "double-free"
