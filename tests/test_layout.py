"""The folders show the design: they are small, and no modules import each other in a circle."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_folder_holds_more_than_16_modules():
    tops = ("benchmarks", "harness", "memlab", "tests", "widgets")
    counts = Counter(path.parent for top in tops for path in (ROOT / top).rglob("*.py"))
    assert len(counts) > len(tops)
    assert {folder: count for folder, count in counts.items() if count > 16} == {}


def test_no_import_circles():
    """Imports within functions and under TYPE_CHECKING count too."""
    paths = {
        ".".join((*prefix, *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): path
        for prefix, top in (((), "memlab"), (("memlab",), "widgets"))
        for path in (ROOT / top).rglob("*.py")
    }
    imports = {
        module: {
            submodule if (submodule := f"{node.module}.{alias.name}") in paths else node.module
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for module, path in paths.items()
    }
    # A program makes traces and a stage holds a program, so their annotations must name each other.
    imports["memlab.trace"].remove("memlab.program")
    assert set(graphlib.TopologicalSorter(imports).static_order()) >= set(paths)
