"""The exercise of removing a copy takes any answer that copies less and computes the same."""

import re
from pathlib import Path

import nbformat
import pytest

import memlab
from memlab import Exercise
from memlab.errors import InputError


@pytest.fixture(scope="module")
def exercise():
    return Exercise.copies(memlab.sample("key_cache"))


def with_write_below(text, name):
    lines = text.split("\n")
    write = lines.pop(next(i for i, line in enumerate(lines) if "%updated =" in line))
    lines.insert(next(i for i, line in enumerate(lines) if f"{name} =" in line) + 1, write)
    return "\n".join(lines)


def test_any_order_in_which_the_read_comes_first_is_correct(exercise):
    assert exercise.mark(exercise.solution()).correct
    assert exercise.mark(with_write_below(exercise.text, "%zeros").replace("\n", "\r\n")).correct


def test_moving_only_the_slice_leaves_the_copy_and_the_mark_names_the_read(exercise):
    for answer in (exercise.text, with_write_below(exercise.text, "%old_row")):
        mark = exercise.mark(answer)
        assert mark.verdict == "wrong" and "still copied" in mark.summary
        assert "linalg.reduce" in mark.diagnostics[-1].source_line


@pytest.mark.parametrize(
    ("old", "new", "verdict", "words"),
    [
        ("extract_slice %cache", "extract_slice %updated", "wrong", "result 2 is not what it was"),
        ("ins(%updated", "ins(%cache", "wrong", "result 1 is not what it was"),
        ("into %cache[%slot", "into %cache[0", "wrong", "With %slot = 1"),
        ("%slot: index", "%slot: index, %n: index", "rejected", "types of its arguments"),
        ("@decode", "@other", "rejected", "cannot be run"),
        ("ins(%updated", "ins(%later", "rejected", "known only below its definition"),
        ("  return", "  %m = memref.alloca() : memref<f32>\n  return", "rejected", "Stay with tensors"),
    ],
)
def test_another_computation_does_not_pass(exercise, old, new, verdict, words):
    mark = exercise.mark(exercise.text.replace(old, new))
    assert mark.verdict == verdict and words in mark.summary


def test_a_copy_by_hand_does_not_pass(exercise):
    kind = "tensor<64x16xf32>"
    copy = (
        f"%e = tensor.empty() : {kind}\n%c = linalg.copy ins(%cache : {kind}) outs(%e : {kind}) -> {kind}\n"
    )
    mark = exercise.mark(
        exercise.text.replace("%updated =", f"{copy}%updated =").replace("into %cache", "into %c")
    )
    assert mark.verdict == "wrong" and "the peak is" in mark.summary


def test_a_copy_that_deallocation_would_put_back_as_a_clone_is_no_saving():
    program = memlab.load("""
    func.func @f(%t: tensor<64xf32>, %x: f32, %i: index) -> (tensor<64xf32>, f32) {
      %new = tensor.insert %x into %t[%i] : tensor<64xf32>
      %old = tensor.extract %t[%i] : tensor<64xf32>
      return %new, %old : tensor<64xf32>, f32
    }""")
    assert program.peak().advice == []
    with pytest.raises(InputError, match="removes no copy"):
        Exercise.copies(program)


def test_the_last_edits_of_the_lesson_do_what_it_says():
    lesson = nbformat.read(Path(__file__).parents[2] / "notebooks/10_from_tensors_to_buffers.ipynb", 4)
    text = next(cell.source for cell in lesson.cells if cell.source.startswith("%%mlir")).partition("\n")[2]
    assert [copy.step.rule for copy in memlab.load(text).peak().copies] == ["not-writable"]
    text = re.sub(r".*arith.constant.*", "", text).replace("(%x", "(%table: tensor<256xf32>, %x")
    assert memlab.load(text).peak().peak_bytes == 0
    text = text.replace("-> f32", "-> (f32, tensor<256xf32>)")
    report = memlab.load(text.replace("%y : f32", "%y, %patched : f32, tensor<256xf32>")).peak()
    assert (report.copies, report.trace[-1].counts["allocations"]) == ([], 1)
