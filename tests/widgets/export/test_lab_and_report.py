import base64
import gzip
import json
import re

import nbformat
import pytest
from nbclient import NotebookClient
from support import CASES, memlab_command

from memlab.cli.lab import TOUR, copy_lessons


def test_only_missing_lessons_are_copied(tmp_path):
    copy_lessons(tmp_path / "new folder")
    tour = tmp_path / "new folder" / TOUR
    nbformat.validate(nbformat.read(tour, 4))
    tour.write_text("my own work")
    copy_lessons(tour.parent)
    assert tour.read_text() == "my own work"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--opt-tool", "/no/such/opt"], "cannot run the opt tool"),
        (["--contracts", "missing.toml"], "cannot read the file"),
        (["--ServerApp.port", "8890"], "write --ServerApp.port=VALUE"),
        (["file/lessons"], "cannot make the folder"),
    ],
)
def test_lab_refuses_mistakes_before_it_starts(tmp_path, flags, message):
    (tmp_path / "file").touch()
    done = memlab_command("lab", "--no-browser", *flags, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_the_tours_exercise_has_the_answer_that_it_promises(tmp_path):
    copy_lessons(tmp_path)
    tour = nbformat.read(tmp_path / TOUR, 4)
    (cell,) = (cell for cell in tour.cells if cell.source.startswith("%%mlir by_hand"))
    mended = cell.source.replace("  memref.dealloc %seed : memref<256xf32>\n", "")
    mended = mended.replace("arith.cmpi ne, %i, %c0 : index", "arith.constant true")
    verdict = "print(by_hand.check().verdict)"
    tour.cells += map(nbformat.v4.new_code_cell, (verdict, mended, verdict))
    NotebookClient(tour, store_widget_state=False).execute()
    assert [tour.cells[i].outputs[0].text for i in (-3, -1)] == ["fault\n", "safe\n"]
    assert "double-free" in cell.outputs[1].data["image/svg+xml"]


def test_a_report_reads_standard_input_and_is_the_same_each_time(tmp_path):
    text = (CASES / "faulty" / "cf_early_return.mlir").read_text()
    first, second = (memlab_command("report", "-", "-o", "-", stdin=text) for _ in range(2))
    assert (first.returncode, first.stderr) == (0, "")
    assert first.stdout.startswith("<!doctype html>")
    assert first.stdout == second.stdout
    packed = re.search(r'\.open\("(.*)"\)', first.stdout)[1]
    known = json.loads(gzip.decompress(base64.b64decode(packed)))["known"]
    assert ["outline", "other"] in [request for request, _ in known]  # from the second process


@pytest.mark.parametrize(
    ("text", "output", "message"),
    [("func.func @f(", "out.html", "in.mlir:1:"), ("module {}", "in.mlir", "would replace")],
)
def test_a_report_that_fails_damages_nothing(tmp_path, text, output, message):
    (tmp_path / "in.mlir").write_text(text)
    done = memlab_command("report", "in.mlir", "-o", output, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"in.mlir": text}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["a.log", "--input", "in.mlir", "-o", "in.mlir"], "would replace"),
        (["in.mlir", "--input", "in.mlir", "-o", "out.html"], "--input is for a log"),
        (["in.mlir", "--as-is", "--pass-pipeline=builtin.module(cse)", "-o", "out.html"], "runs no pass"),
    ],
)
def test_a_report_refuses_options_that_do_not_go_together(tmp_path, flags, message):
    (tmp_path / "in.mlir").write_text("module {}")
    done = memlab_command("report", *flags, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
