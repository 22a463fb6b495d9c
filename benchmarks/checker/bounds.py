"""Whether kernels stay provable through MLIR's schedules, and whether their off-by-one mutants are caught.

python -m benchmarks.checker.bounds [--mutants 500] [--cache DIR] [--keep DIR]
"""

from __future__ import annotations

import argparse
import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import memlab
from harness import kernels, native_batch
from harness.kernels import KERNELS, SCHEDULES, Kernel
from memlab.checker import CheckResult
from memlab.checker.bounds.terms import FALSE
from memlab.checker.bounds.values import Shape, dense_strides
from memlab.checker.replay.overrun_runs import for_arguments

SIZES = (1, 2, 3, 4, 5, 8, 9)


class Case(NamedTuple):
    kernel: str
    schedule: str
    text: str


def schedules(names: Iterable[str] = KERNELS, wanted: Iterable[str] = SCHEDULES) -> Iterator[Case]:
    """The distinct programs that the schedules make of each kernel."""
    for name in names:
        seen = {None, kernels.run_tool(KERNELS[name].text)}
        for schedule in wanted:
            if (text := kernels.scheduled(KERNELS[name], schedule)) not in seen and text:
                seen.add(text)
                yield Case(name, schedule, text)


def _load(text: str) -> memlab.Program:
    return memlab.load(text, opt_tool=kernels.TOOL)


_INPUTS: dict[str, CheckResult] = {}


def judge_schedule(case: Case) -> str:
    """A result that asks no more than the input is "as the input"."""
    if case.kernel not in _INPUTS:
        _INPUTS[case.kernel] = _load(KERNELS[case.kernel].text).check(leaks_pending=True)
    result = _load(case.text).check(leaks_pending=True)
    if result.bounds != "conditional" or result.trusted:
        return "trusted" if result.trusted else str(result.bounds)
    more = result.beyond(_INPUTS[case.kernel].bounds_report.needs)
    return "as the input" if more.status == "proved" else f"more than the input ({more.status})"


def mutants(cases: Sequence[Case], count: int) -> list[Case]:
    """A seeded sample of those that the opt tool accepts, of the kernels on buffers."""
    on_buffers = (case for case in cases if not KERNELS[case.kernel].result)
    found = [case._replace(text=text) for case in on_buffers for text in kernels.mutants(case.text)]
    random.Random(0).shuffle(found)
    valid = (case for case in found if kernels.run_tool(case.text))
    return [case for _, case in zip(range(count), valid)]


def _is_allowed(result: CheckResult, kernel: Kernel, n: int) -> bool:
    sizes = kernels.sizes_for(kernel, n)
    arguments = [each if isinstance(each, int) else Shape(each, dense_strides(each)) for each in sizes]
    return all(for_arguments(each.formula, arguments) is not FALSE for each in result.requires)


def judge_mutants(cases: Sequence[Case], cache: Path | None = None) -> Iterator[str]:
    """A mutant is "missed" if it overruns natively on inputs that its check calls safe."""
    calls = [native_batch.Call(n=n) for n in SIZES]
    jobs = [native_batch.Job(kernels.with_driver(KERNELS[c.kernel], c.text), calls) for c in cases]
    for case, outcomes in zip(cases, native_batch.run_all(jobs, cache)):
        overrun = [call.n for call, outcome in outcomes.items() if outcome.verdict == "out-of-bounds"]
        if not overrun:
            yield "not lowered" if outcomes[calls[0]].verdict == "not-lowered" else "no native overrun"
            continue
        result = _load(case.text).check(leaks_pending=True)
        if result.bounds in ("fault", "undecided"):
            yield "witness" if result.bounds == "fault" else "undecided"
        else:
            yield (
                "missed" if any(_is_allowed(result, KERNELS[case.kernel], n) for n in overrun) else "witness"
            )


def _tally(title: str, cases: Sequence[Case], results: Iterable[str], keep: Path | None) -> Counter[str]:
    tally = Counter[str]()
    for number, (case, result) in enumerate(zip(cases, results)):
        tally[result] += 1
        if result not in ("proved", "as the input", "witness", "no native overrun"):
            print(f"{title} {number}: {case.kernel}, {case.schedule}: {result}", flush=True)
            if keep:
                keep.mkdir(parents=True, exist_ok=True)
                (keep / f"{title}-{number}.mlir").write_text(case.text)
    print(f"{len(cases)} {title}: {dict(tally)}", flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mutants", type=int, default=500)
    parser.add_argument("--cache", type=Path, help="a folder for the outcomes of native runs")
    parser.add_argument("--keep", type=Path, help="a folder for the programs that are not decided as hoped")
    args = parser.parse_args()
    cases = list(schedules())
    _tally("schedules", cases, map(judge_schedule, cases), args.keep)
    changed = mutants(cases, args.mutants)
    return int("missed" in _tally("mutants", changed, judge_mutants(changed, args.cache), args.keep))


if __name__ == "__main__":
    sys.exit(main())
