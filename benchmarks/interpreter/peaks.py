"""Compares the peaks that memlab shows with those of runs: python -m benchmarks.interpreter.peaks [--count N]

Each generated program is taken at every stage of its deallocation. Its entry points and helpers are run on
several inputs. No run may peak outside the bounds, so an exact peak must equal that of every run.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import memlab
from harness import generator
from memlab.analysis.lifetimes import lifetimes
from memlab.analysis.peaks import ESTIMATE, Peak
from memlab.errors import MemlabError


class Comparison(NamedTuple):
    where: str
    peak: Peak
    runs: list[int]

    @property
    def is_wrong(self) -> bool:
        return min(self.runs) < self.peak.least or (
            self.peak.most is not None and max(self.runs) > self.peak.most
        )


def comparisons(seed: int) -> Iterator[Comparison]:
    """Small programs are the ones whose peaks are often exact, so the size varies with the seed."""
    switches = generator.wide(seed) if seed % 2 else {}
    program = memlab.load(generator.program(seed, (2, 4, 8, 16)[seed // 2 % 4], main=None, **switches))
    try:
        stages = {stage.program: stage.name for stage in reversed(program.deallocate().stages)}
    except MemlabError:
        stages = {program: "input"}
    for each, name in stages.items():
        for function in each.functions:
            inputs = generator.INPUTS if (function.symbol or "").startswith("tested") else [()]
            runs = [each.run(function, *given, lifetimes_only=True, keep_going=True) for given in inputs]
            ended = [
                run
                for run in runs
                if not run.reason and all(f.kind in ("leak", "abi-violation") for f in run.faults)
            ]
            if ended:
                peak = lifetimes(each.analysis, function).peak
                yield Comparison(
                    f"seed {seed}, {name}, @{function.symbol}", peak, [run.peak_bytes for run in ended]
                )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    found = [each for seed in range(parser.parse_args().count) for each in comparisons(seed)]
    wrong = [each for each in found if each.is_wrong]
    for each in wrong:
        print(f"{each.where}: {each.peak}, but runs give {sorted(set(each.runs))}")
    print(f"{len(found):,} peaks against {sum(len(each.runs) for each in found):,} runs: {len(wrong)} wrong")
    print(dict(Counter(each.peak.kind for each in found if max(each.runs))), "where a run allocates")
    ratios = [
        each.peak.bytes / max(each.runs) for each in found if each.peak.kind == ESTIMATE and max(each.runs)
    ]
    tenths = statistics.quantiles(ratios, n=10)
    print(f"estimate / highest run: median {tenths[4]:.2f}, 80% between {tenths[0]:.2f} and {tenths[8]:.2f}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
