"""Reduce programs of 300 lines or more that mlir-opt-22 miscompiles or crashes on, and test each result.

    python -m benchmarks.diagnose.reduce [FIRST_SEED [COUNT]]   generated programs
    python -m benchmarks.diagnose.reduce --buried               each broken case of tests/cases/passes
    python -m benchmarks.diagnose.reduce --files FILE...        programs that the deallocation pipeline breaks

Prints the lines before and after, and the seconds that the whole command took.
"""

from __future__ import annotations

import argparse
import itertools
import os
import random
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import memlab
from harness.generator import INPUTS, UPSTREAM_ACCEPTS, program
from harness.processes import MEMLAB, timed

TOOL = "mlir-opt-22"
PASSES = "--buffer-deallocation-pipeline"
FEWEST_LINES = 300
CASES = Path(__file__).parents[2] / "tests" / "cases" / "passes"
T = "memref<8x8xf32>"
Case = tuple[str, str, str]  # a name, a program and its passes


def generated(first_seed: int) -> Iterator[Case]:
    for seed in itertools.count(first_seed):
        # Most programs with branches crash the pass, which would leave few miscompiled ones.
        features = {**UPSTREAM_ACCEPTS, "cf_diamonds": seed % 3 == 0, "observable_clones": seed % 3 == 1}
        texts = (program(seed, size, INPUTS, **features) for size in itertools.count(10, 5))
        yield f"seed {seed}", next(text for text in texts if text.count("\n") >= FEWEST_LINES), PASSES


def _numerics(n: int, dice: random.Random) -> str:
    """A few lines of a numerical kernel, on the stack so that they suit a program with frees or without."""
    work = dice.choice(
        [
            f"linalg.matmul ins(%x{n}, %x{n} : {T}, {T}) outs(%y{n} : {T})",
            f"func.call @smooth(%x{n}, %y{n}) : ({T}, {T}) -> ()",
            f"affine.for %i{n} = 0 to 8 {{\n%d{n} = affine.load %x{n}[%i{n}, %i{n}] : {T}\n"
            f"affine.store %d{n}, %y{n}[%i{n}, 0] : {T}\n}}",
        ]
    )
    return f"""%x{n} = memref.get_global @weights : {T}
%y{n} = memref.alloca() : {T}
%bias{n} = arith.constant {dice.randrange(9)}.5 : f32
linalg.fill ins(%bias{n} : f32) outs(%y{n} : {T})
{work}
%sum{n} = affine.load %y{n}[{dice.randrange(8)}, 0] : {T}
vector.print %sum{n} : f32"""


def bury(text: str, seed: int = 0) -> str:
    """Other code between the ops of each function, until the program is long."""
    dice, lines = random.Random(seed), text.splitlines()
    places = [i for i, line in enumerate(lines) if re.match(r"  (?!case|default)[%a-z]", line)]
    for n in range(FEWEST_LINES // 7):
        place = dice.choice(places)
        lines[place] = f"{_numerics(n, dice)}\n{lines[place]}"
    smooth = f"linalg.add ins(%a, %b : {T}, {T}) outs(%b : {T})"
    lines.append(f"memref.global constant @weights : {T} = dense<{[[i / 4 for i in range(8)]] * 8}>")
    lines.append(f"func.func private @smooth(%a: {T}, %b: {T}) {{\n{smooth}\nreturn\n}}")
    return "\n".join(lines) + "\n"


def buried() -> Iterator[Case]:
    for path in sorted(CASES.glob("*.mlir")):
        text = path.read_text()
        yield path.stem, bury(text), text.splitlines()[0].removeprefix("// flags: ")


def measure(cases: Iterable[Case]) -> Iterator[str]:
    for name, text, passes in cases:
        guilt = memlab.blame(text, passes, opt_tool=TOOL)
        if not guilt.pass_name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            large, small = Path(folder, "large.mlir"), Path(folder, "small.mlir")
            large.write_text(text)
            cpu = sum(os.times()[:4])
            timing = timed([*MEMLAB, "reduce", large, f"--passes={passes}", "--opt-tool", TOOL, "-o", small])
            times = f"{timing.seconds:.1f} s, {sum(os.times()[:4]) - cpu:.1f} s of CPU"
            reduced = small.read_text()
        again = memlab.blame(reduced, passes, opt_tool=TOOL)
        is_same = (again.pass_name, again.kind) == (guilt.pass_name, guilt.kind)
        before = again.trace[0].program.check(leaks_pending=True).verdict
        sizes = f"{len(text.splitlines())} -> {len(reduced.splitlines())} lines"
        truth = f"{'the same' if is_same else 'ANOTHER'} blame, {before} before the passes"
        yield f"{name}: {guilt.pass_name}, {guilt.kind}: {sizes}, {times}; {truth}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("count", type=int, nargs="?", default=10)
    parser.add_argument("--buried", action="store_true")
    parser.add_argument("--files", type=Path, nargs="+", default=[])
    args = parser.parse_args()
    given = buried() if args.buried else [(path.name, path.read_text(), PASSES) for path in args.files]
    rows = measure(given) if given else itertools.islice(measure(generated(args.first_seed)), args.count)
    for row in rows:
        print(row, flush=True)


if __name__ == "__main__":
    main()
