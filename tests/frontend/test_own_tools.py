"""Opt tools that are given as commands, or that rename their input."""

import shlex

import pytest
from support import memlab_command

import memlab
from memlab.errors import InputError, ToolError
from memlab.frontend.tool import OptTool

BUNDLED = shlex.quote(OptTool().path)
LEAKS = """func.func @f() {
  %first = memref.alloc() : memref<4xf32>
  %second = memref.alloc() : memref<4xf32> LOCATION
  return
}
"""


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def renaming_tool(tmp_path):
    """It reads a copy of its input, whose name differs from run to run."""
    return script(tmp_path / "copying-opt", f'cat > "$0.$$.mlir"; exec {BUNDLED} "$0.$$.mlir" "$@"')


def test_a_command_has_arguments_and_a_path_has_spaces(tmp_path, monkeypatch):
    driver = script(tmp_path / "my tools" / "driver", f'[ "$1" = "as opt" ] && shift && exec {BUNDLED} "$@"')
    plain = script(tmp_path / "my tools" / "it's opt", f'exec {BUNDLED} "$@"')
    text = LEAKS.replace("LOCATION", "")
    for tool in (shlex.join([str(driver), "as opt"]), str(plain), plain):
        assert memlab.load(text, opt_tool=tool).check().verdict == "fault"
    monkeypatch.setenv("MEMLAB_OPT", shlex.join([str(driver), "as opt"]))
    assert memlab.load(text).tool.command == [str(driver), "as opt"]


@pytest.mark.parametrize(
    "command, message",
    [(f"{BUNDLED} --canonicalize", "transforms its input"), ("opt 'a", "closing quotation")],
)
def test_a_bad_command_is_refused(command, message):
    with pytest.raises(ToolError, match=message):
        memlab.load(LEAKS.replace("LOCATION", ""), opt_tool=command)


def test_no_word_of_the_command_is_written_over(tmp_path):
    wrapper = script(tmp_path / "wrapper", f'exec {BUNDLED} "$@"')
    done = memlab_command("opt", "-", "--opt-tool", f"sh {wrapper}", "-o", wrapper, stdin="module {}")
    assert done.returncode == 2 and "would replace the opt tool" in done.stderr


@pytest.mark.parametrize("location, source", [("", ""), ('loc("model.py":3:4)', "model.py:3")])
@pytest.mark.parametrize("above", ["", "func.func private @f()\n// -----\n"])
def test_lines_and_names_survive_a_renamed_input(renaming_tool, location, source, above):
    program = memlab.load(above + LEAKS.replace("LOCATION", location), opt_tool=renaming_tool)
    first, second = program.value("first"), program.value("second")
    assert (first.line, second.line) == (2 + above.count("\n"), 3 + above.count("\n"))
    assert (str(first.op.source), str(second.op.source)) == ("", source)


def test_an_error_in_a_renamed_input_has_its_line(renaming_tool):
    with pytest.raises(InputError, match=r"<text>:2:3: error: custom op 'nothing'"):
        memlab.load("func.func @f() {\n  nothing\n}", opt_tool=renaming_tool)
