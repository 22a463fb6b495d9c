"""Time `reduce` and `blame` on each shape of scaling.py with a fault planted in it, at two sizes.

    python -m benchmarks.diagnose.scaling [--shapes a,b] [--commands a,b]

The fault is a free in the middle of the program that is made twice. The miscompile is a buffer at the end
of `@main` that optimize-allocation-liveness frees too early.
"""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from benchmarks.scaling import SHAPES, chosen, growth
from harness.processes import MEMLAB, timed

VIEW = "memref<2x2xi32, strided<[1, 2]>>"
MISCOMPILED = f"""%planted = memref.alloc() : memref<2x2xi32>
%turned = memref.transpose %planted (i, j) -> (j, i) : memref<2x2xi32> to {VIEW}
%corner = arith.constant 0 : index
%seven = arith.constant 7 : i32
memref.store %seven, %turned[%corner, %corner] : {VIEW}
memref.dealloc %planted : memref<2x2xi32>
"""
PASSES = "--passes=--optimize-allocation-liveness"
COMMANDS = {
    "reduce": ("reduce FAULTY -o OUT", 0),
    "reduce-passes": (f"reduce MISCOMPILED {PASSES} -o OUT", 0),
    "blame": (f"blame MISCOMPILED {PASSES}", 1),
}


def planted(text: str, folder: Path) -> dict[str, Path]:
    folder.mkdir()
    files = {key: folder / key for key in ("RAW", "FREED", "FAULTY", "MISCOMPILED", "OUT")}
    files["RAW"].write_text(text)
    timed([*MEMLAB, "opt", files["RAW"], "-o", files["FREED"]])
    freed = files["FREED"].read_text()
    frees = list(re.finditer(r"memref\.dealloc .*\n", freed))
    middle, end = frees[len(frees) // 2], freed.rindex("return")
    files["FAULTY"].write_text(freed[: middle.end()] + freed[middle.start() :])
    files["MISCOMPILED"].write_text(freed[:end] + MISCOMPILED + freed[end:])
    return files


def measure(command: str, small: dict[str, Path], large: dict[str, Path]) -> str:
    line, status = COMMANDS[command]
    before, after = (
        timed([*MEMLAB, *(files.get(word, word) for word in line.split())], (status,))
        for files in (small, large)
    )
    return growth(before, after)


def main() -> None:
    shapes, commands = chosen(__doc__, COMMANDS)
    print(f"| Shape | {' | '.join(commands)} |\n|{'---|' * (len(commands) + 1)}")
    for name in shapes:
        shape, size = SHAPES[name]
        with tempfile.TemporaryDirectory() as folder:
            small, large = (planted(shape(n), Path(folder, str(n))) for n in (size, 10 * size))
            cells = [measure(command, small, large) for command in commands]
        print(f"| {name} {10 * size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
