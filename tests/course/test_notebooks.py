"""Every lesson runs from top to bottom with only what pip installed."""

import os
import re
import sysconfig
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
LESSONS = [pytest.param(path, id=path.stem) for path in sorted(FOLDER.glob("*.ipynb"))]
# What the prose around a cell relies on.
SHOWN = {
    "01": ["double-free"],
    "02": ["yes: ", "Are they one allocation?", "Mend the frees"],
    "03": ["Who owns the buffer?", "Place the frees"],
    "04": ["no: %new is allocated after %old", "Place the frees"],
    "05": ["Must have ownership", "UNSOUND", "Place the frees"],
    "06": ["heap-use-after-free", "Which pass breaks it?", "No pass breaks", "Reduced from"],
    "07": ["at most 768 bytes", "1280", "512"],
    "08": ["npu.window", "1 error", "double-free", "expected stride", "bad-layout", "vector.load"],
    "09": ["npu.free", "optimize-allocation-liveness", "2 files: 1 safe, 1 fault", "Place the frees"],
    "10": ["Remove the copy", "@decode peaks at 260 B"],
    "11": ["the first wait that covers it", "no wait of the host covers it", "gpu.dealloc async"],
}


@pytest.mark.parametrize("path", LESSONS)
def test_a_lesson_runs_unanswered(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"))
    monkeypatch.setenv("SHELL", "/bin/sh")  # for `!` lines: that PATH has no shell on it
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    (folder := tmp_path / "lessons").mkdir()
    NotebookClient(
        notebook, timeout=300, resources={"metadata": {"path": folder}}, store_widget_state=False
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    text = "\n".join(o.get("text") or o.data["text/plain"] + o.data.get("text/html", "") for o in outputs)
    assert [words for words in SHOWN[path.name[:2]] if words not in text] == []
    assert os.listdir(folder) == []


@pytest.mark.parametrize("path", LESSONS)
def test_a_lesson_is_stored_clean_and_its_links_lead_somewhere(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    links = re.findall(r"\]\((\S+\.ipynb)\)", "\n".join(cell.source for cell in notebook.cells))
    assert [link for link in links if not (FOLDER / link).exists()] == []
