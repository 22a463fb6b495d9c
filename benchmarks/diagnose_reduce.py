"""Reduce generated programs that mlir-opt-22's deallocation pipeline miscompiles or crashes on.

    python benchmarks/diagnose_reduce.py [FIRST_SEED [COUNT]]

Prints, for each, the lines before and after and the seconds taken, with the tool's share included.
"""

from __future__ import annotations

import itertools
import os
import sys
import time
from collections.abc import Iterator

from generator import INPUTS, UPSTREAM_ACCEPTS, program

import memlab

PASSES = "--buffer-deallocation-pipeline"
FEWEST_LINES = 300


def broken_programs(first_seed: int) -> Iterator[tuple[int, memlab.Program]]:
    for seed in itertools.count(first_seed):
        # Most programs with branches crash the pass, which would leave few miscompiled ones.
        features = {**UPSTREAM_ACCEPTS, "cf_diamonds": seed % 3 == 0, "observable_clones": seed % 3 == 1}
        texts = (program(seed, size, INPUTS, **features) for size in itertools.count(10, 5))
        loaded = memlab.load(next(t for t in texts if t.count("\n") >= FEWEST_LINES), opt_tool="mlir-opt-22")
        if memlab.blame(loaded, PASSES).pass_name:
            yield seed, loaded


def main(first_seed: int = 0, count: int = 10) -> None:
    for seed, loaded in itertools.islice(broken_programs(first_seed), count):
        began, cpu = time.monotonic(), sum(os.times()[:4])
        result = memlab.reduce(loaded, PASSES, progress=False)
        sizes = f"{result.lines_before} -> {result.lines_after} lines, {result.tried} candidates"
        times = f"{time.monotonic() - began:.1f} s, {sum(os.times()[:4]) - cpu:.1f} s of CPU"
        print(f"seed {seed}: {result.pass_name}, {result.kind}: {sizes}, {times}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
