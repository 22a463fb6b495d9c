"""Whether kernels stay provable through MLIR's schedules, and whether their off-by-one mutants are caught.

python -m benchmarks.checker.bounds [--mutants 500] [--cache DIR] [--keep DIR]
"""

from __future__ import annotations

import argparse
import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import memlab
from harness import kernels, native_batch
from harness.kernels import KERNELS, SCHEDULES, Kernel
from memlab.checker import CheckResult
from memlab.checker.bounds.terms import FALSE
from memlab.checker.bounds.values import Shape, dense_strides
from memlab.checker.replay.overrun_runs import for_arguments

SIZES = (1, 2, 4, 5, 9)
_BATCH = 100
_LOWER_MASKS = ("--lower-vector-mask", "--lower-vector-multi-reduction")


class Case(NamedTuple):
    kernel: str
    schedule: str
    text: str


def schedules(names: Sequence[str] = (*KERNELS,), wanted: Iterable[str] = SCHEDULES) -> Iterator[Case]:
    """The distinct programs that the schedules make of each kernel."""
    seen = set(kernels.run_tool([KERNELS[name].text for name in names]))
    for schedule in wanted:
        for name, text in kernels.scheduled(names, schedule).items():
            if text not in seen:
                seen.add(text)
                yield Case(name, schedule, text)


def _checked(texts: Sequence[str]) -> Iterator[CheckResult]:
    whole = memlab.load(kernels.SPLIT.join(texts), opt_tool=kernels.TOOL)
    return (part.check(leaks_pending=True) for part in whole.parts())


def judge_schedules(cases: Sequence[Case]) -> Iterator[str]:
    """A result that asks no more of its arguments than the kernel did is "as the input"."""
    names = list({case.kernel: None for case in cases})
    inputs = dict(zip(names, _checked([KERNELS[name].text for name in names])))
    for case, result in zip(cases, _checked([case.text for case in cases])):
        if result.bounds != "conditional" or result.trusted:
            yield "trusted" if result.trusted else str(result.bounds)
        else:
            more = result.beyond(inputs[case.kernel].bounds_report.needs)
            yield "as the input" if more.status == "proved" else "more than the input"


def mutants(cases: Sequence[Case], count: int) -> list[Case]:
    """A seeded sample of those that the opt tool accepts, of the kernels on buffers."""
    on_buffers = (case for case in cases if not KERNELS[case.kernel].result)
    found = [case._replace(text=text) for case in on_buffers for text in kernels.mutants(case.text)]
    random.Random(0).shuffle(found)
    del found[2 * count :]
    printed = kernels.run_tool([case.text for case in found])
    return [case._replace(text=text) for case, text in zip(found, printed) if text][:count]


def _is_allowed(result: CheckResult, kernel: Kernel, n: int) -> bool:
    sizes = kernels.sizes_for(kernel, n)
    arguments = [each if isinstance(each, int) else Shape(each, dense_strides(each)) for each in sizes]
    return all(for_arguments(each.formula, arguments) is not FALSE for each in result.requires)


def judge_mutants(cases: Sequence[Case], cache: Path | None = None) -> Iterator[str]:
    """A mutant is "missed" if it overruns natively on inputs that its check calls safe."""
    calls = [native_batch.Call(n=n) for n in SIZES]
    drivers = [kernels.with_driver(KERNELS[case.kernel], case.text) for case in cases]
    jobs = [native_batch.Job(text, calls) for text in kernels.run_tool(drivers, *_LOWER_MASKS)]
    batches = (native_batch.run_all(jobs[i : i + _BATCH], cache) for i in range(0, len(jobs), _BATCH))
    for case, outcomes, result in zip(cases, chain.from_iterable(batches), _checked([c.text for c in cases])):
        overrun = [call.n for call, outcome in outcomes.items() if outcome.verdict == "out-of-bounds"]
        if not overrun:
            yield "not lowered" if outcomes[calls[0]].verdict == "not-lowered" else "no native overrun"
            continue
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
    _tally("schedules", cases, judge_schedules(cases), args.keep)
    if not args.mutants:
        return 0
    changed = mutants(cases, args.mutants)
    return int("missed" in _tally("mutants", changed, judge_mutants(changed, args.cache), args.keep))


if __name__ == "__main__":
    sys.exit(main())
