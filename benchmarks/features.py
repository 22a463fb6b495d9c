"""Time each feature through the API, the command and the widget, at one size and at ten times that.

python -m benchmarks.features [WORD]

With a word, only the rows whose name holds it run.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import memlab
from benchmarks.scaling import DRAW, growth
from harness import feature_workloads, native, workloads
from harness.processes import MEMLAB, timed

TOOL = "mlir-opt-22"
COMPILE = ["--one-shot-bufferize", "--buffer-deallocation-pipeline", *native.LOWERING]


class Row(NamedTuple):
    """`command` has the words after the file's name, and `call` is an expression in `program`."""

    name: str
    text: Callable[[int], str]
    size: int
    command: list[str]
    call: str


def _freed(text: Callable[[int], str]) -> Callable[[int], str]:
    return lambda size: str(memlab.load(text(size)).deallocate().result)


def _lowered(shape: str) -> Callable[[int], str]:
    def text(size: int) -> str:
        freed = _freed(lambda n: workloads.program(shape, n).replace("64x64", "4x4"))(size)
        return subprocess.check_output([TOOL, *native.LOWERING], input=freed, text=True)

    return text


def _row(command: str, what: str, text: Callable[[int], str], size: int) -> Row:
    method = "deallocate" if command == "opt" else command
    call = "program.peak().advice" if command == "peak" else f"program.{method}()"
    return Row(f"{command} {10 * size:,} {what}", text, size, [command], call)


ROWS = [
    _row("check", "tiled loops", feature_workloads.tiles, 200),
    _row("check", "loops with conditions", feature_workloads.conditions, 200),
    _row("check", "lowered branches", _lowered("ifs"), 50),
    _row("check", "lowered loops", _lowered("loops"), 10),
    _row("run", "lowered loops", _lowered("loops"), 50),
    _row("opt", "streams", feature_workloads.streams, 200),
    _row("check", "streams", _freed(feature_workloads.streams), 200),
    _row("opt", "branches on a stream", feature_workloads.stream_branches, 100),
    _row("check", "branches on a stream", _freed(feature_workloads.stream_branches), 100),
    _row("run", "layers on tensors", feature_workloads.tensors, 200),
    _row("peak", "layers on tensors", feature_workloads.tensors, 100),
    Row(
        "blame 300 layers from tensors to LLVM",
        feature_workloads.tensors,
        30,
        ["blame", f"--opt-tool={TOOL}", f"--passes={' '.join(COMPILE)}"],
        f"memlab.blame(sys.argv[1], {COMPILE}, opt_tool='{TOOL}')",
    ),
]


def _save(number: int, size: int, folder: Path) -> Path:
    path = folder / f"{size}.mlir"
    path.write_text(ROWS[number].text(size))
    return path


def cells(row: Row, folder: Path) -> list[str]:
    # In another process, because a child's peak memory starts from that of its parent.
    with ProcessPoolExecutor(1) as pool:
        paths = list(pool.map(_save, [ROWS.index(row)] * 2, (row.size, 10 * row.size), [folder] * 2))
    loading = "program = memlab.load(sys.argv[1])" if row.call.startswith("program") else ""
    script = f"import sys, memlab\n{loading}\n{row.call}"
    interfaces = [sys.executable, "-c", script], [*MEMLAB, *row.command], [sys.executable, "-c", DRAW]
    return [growth(*(timed([*words, path]) for path in paths)) for words in interfaces]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    word = parser.parse_args().word
    print("| Work | API | Command | Widget |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in ROWS:
            if word in row.name:
                print(f"| {row.name} | {' | '.join(cells(row, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
