"""Compares `check` with an enumeration of schedules, on generated programs with asynchronous work.

Half are mutated. With `--runtime`, those of the async dialect are first turned into coroutines.
"""

from __future__ import annotations

import argparse
from collections import Counter

from tqdm import tqdm

import memlab
from harness.token_graphs import generate


def verdicts(seed: int, as_coroutines: bool = False) -> tuple[str, str]:
    """What the enumeration says, and what `check` says. A fault counts only if its witness replays."""
    graph = generate(seed)
    program = memlab.load(graph.text(), opt_tool="mlir-opt-22")
    if as_coroutines and graph.dialect == "async":
        program = program.apply("--async-to-async-runtime")[-1].program
    result = program.check()
    for fault in result.faults[:1]:
        assert program.run(fault.witness, lifetimes_only=True).faults[0].identity == fault.identity
    return "fault" if graph.has_fault() else "safe", result.verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--runtime", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    found = {seed: verdicts(seed, options.runtime) for seed in tqdm(seeds, disable=None)}
    for (expected, verdict), count in sorted(Counter(found.values()).items()):
        others = [seed for seed, pair in found.items() if pair == (expected, verdict) and expected != verdict]
        print(f"schedules say {expected}, check says {verdict}: {count}", *others)
    return int(any(verdict not in (expected, "undecided") for expected, verdict in found.values()))


if __name__ == "__main__":
    raise SystemExit(main())
