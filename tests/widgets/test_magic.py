"""`%%mlir`: its options, and what a rerun keeps."""

import io
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from tqdm import tqdm

from memlab.errors import InputError, MemlabError
from memlab.ir import Op, Value
from memlab.widgets.magic import load_ipython_extension
from memlab.widgets.session import subjects

OWNERSHIP = "ownership-based-buffer-deallocation"
ARMS = """func.func @f(%c: i1, %x: f32) {
  scf.if %c {
    %a = memref.alloc() : memref<f32>
    memref.store %x, %a[] : memref<f32>
  } else {
    %a = memref.alloc() : memref<f32>
    memref.store %x, %a[] : memref<f32>
  }
  return
}
"""
LONGER = ARMS.replace("  scf.if", "  %new = memref.alloc() : memref<8xf32>\n  scf.if")
FAULTY = ARMS.replace("    memref.store", "    memref.dealloc %a : memref<f32>\n    memref.store", 1)


@pytest.fixture
def mlir():
    """The magic, always run in the same cell."""
    shell = SimpleNamespace(user_ns={}, parent_header={"metadata": {"cellId": "one"}})
    shell.register_magic_function, shell.display_formatter = Mock(), Mock()
    load_ipython_extension(shell)
    return shell.register_magic_function.call_args.args[0]


def second_store(view):
    return [op for op in view.program.module.walk() if op.name == "memref.store"][1]


def decision(view):
    """The decision on show, found from the end of its pass."""
    step, view.stage = view.step, 0
    view.stage = OWNERSHIP
    before_last, view.step = view.step - step, step
    return view.trace[OWNERSHIP].steps[-before_last]


@pytest.mark.parametrize(
    "versions",
    [[("", LONGER)], [("", FAULTY), ("", FAULTY), ("", LONGER)], [("name --height 300 --reuse", LONGER)]],
    ids=["an edit", "a fault in between", "another line"],
)
def test_a_rerun_keeps_what_the_user_chose(mlir, versions):
    view = mlir("", ARMS)
    view.stage = OWNERSHIP
    view.step -= 1
    view.panes, view.types = ["ir", "timeline"], True
    view.selection = [second_store(view), second_store(view).operands[1]]
    before = decision(view)
    for line, text in versions:
        view = mlir(line, text)
        assert view.types
        assert ("faults" in view.panes) == (text is FAULTY)
    assert view.panes == ["ir", "timeline"]
    assert (decision(view).rule, decision(view).op.name) == (before.rule, before.op.name)
    assert [type(node) for node in view.selected] == [Op, Value]
    assert view.selected == [second_store(view), second_store(view).operands[1]]


def test_a_changed_option_overrides_a_choice(mlir):
    view = mlir("--view origins", ARMS)
    view.panes, view.stage = ["timeline"], 2
    assert mlir("--view origins", ARMS).panes == ["timeline"]
    view = mlir("--view ownership", ARMS)
    assert (view.panes, view.stage) == (["ir", "ownership"], 2)


@pytest.mark.parametrize("height", [50, 0, -1])
def test_too_small_a_height_is_refused(mlir, height):
    with pytest.raises(InputError, match="at least 120"):
        mlir(f"--height {height}", ARMS)


def test_a_path_keeps_its_backslashes(mlir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / r"x\y.toml").write_text('[ops]\n"my.touch" = { reads = "all" }\n')
    assert mlir(r"name --contracts x\y.toml", ARMS)
    with pytest.raises(MemlabError):
        mlir(r"name --contracts xy.toml", ARMS)


def test_a_refusal_takes_the_progress_bar_away(mlir, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(
        subjects, "progress", lambda **options: tqdm(options["iterable"], file=screen, leave=False)
    )
    view = mlir("", FAULTY)
    assert "faults" in view.panes and "0%" in screen.getvalue()
    assert screen.getvalue().rstrip("\r").rpartition("\r")[2].isspace()
