"""What many test files need: the case programs, the oracles and the corpus."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
IN_CI = bool(os.environ.get("CI"))


def require(*programs):
    """Skip unless these programs are on PATH. In CI, fail."""
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if IN_CI else pytest.skip)(f"needs {', '.join(missing)}")


def run_natively(text):
    """Compile @main and run it under ASan."""
    require("mlir-opt-22", "mlir-translate-22", "clang-22", "llvm-config-22")
    from harness import native

    return native.run(str(text))


def cases(folder):
    """Parameters for the programs in one folder of tests/cases."""
    return [pytest.param(path, id=path.stem) for path in sorted((CASES / folder).glob("*.mlir"))]


def corpus_folder(variable="MEMLAB_CORPUS"):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a folder of public MLIR files with a manifest.tsv")
    return Path(os.environ[variable])


def corpus_rows():
    """The manifest's rows, less the large models, each with its `path` and its set of `dialects`."""
    folder = corpus_folder()
    with open(folder / "manifest.tsv", encoding="utf-8") as manifest:
        rows = [
            row for row in csv.DictReader(manifest, delimiter="\t") if not row["file"].startswith("large/")
        ]
    return [
        {**row, "path": folder / row["file"], "dialects": set(row["dialects"].split(","))} for row in rows
    ]


def memlab_command(*words, stdin=None, **options):
    """Run the command line as a user would, in a process of its own."""
    command = [sys.executable, "-m", "memlab", *map(str, words)]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=120, **options)
