"""Holds the checker against native runs, on generated programs with one mutation each.

    python -m benchmarks.checker.mutations [--first SEED] [--mutants N] [--narrow | --counters] [--keep DIR]

Each seed gives a program that frees its own buffers, and others that mlir-opt-22 or memlab deallocate, both
before and after the deallocations are lowered. Each mutant runs under ASan on all the generator's inputs,
and on the checker's witnesses. The exit status is 1 if any verdict is false.
With --counters, the frees depend on counters, flags and tables, and most mutations are off by one.
"""

from __future__ import annotations

import argparse
import itertools
import os
import random
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import memlab
from harness import generator, native_batch
from harness.mutations import COUNTER_MUTATIONS, mutated
from harness.native_batch import Call, Job, Outcomes

OWNERSHIP = "ownership-based-buffer-deallocation"
FALSE_SAFE, FALSE_FAULT = "FALSE SAFE", "FALSE FAULT"
_MUTANTS_PER_PROGRAM = 3
_MUTANTS_PER_BINARY = 50
_MORE_TRIPS = [(n % 2, 1, n) for n in (3, 4, 5, 8)]


class Mutant(NamedTuple):
    name: str
    text: str
    verdict: str
    claims: dict[Call, str]  # the first fault of each witness
    inputs: Sequence[tuple[int, int, int]] = generator.INPUTS

    def job(self) -> Job:
        """A fault stands or falls by its witnesses. Any other verdict is about all inputs."""
        entries = generator.entry_points(self.text)
        return Job(self.text, list(self.claims) or [Call(e, *i) for e in entries for i in self.inputs])


def deallocated(seed: int, **switches: bool) -> Iterator[tuple[str, memlab.Program]]:
    """With the helpers made private, since they do not run natively by themselves."""
    dynamic = "=private-function-dynamic-ownership" * (seed % 2)
    # Natively, a bufferization.dealloc is what MLIR lowers it to, and that is wrong for shifted views.
    forms = [
        ("memlab", {}, None),
        ("memlab-unlowered", {"shifted_views": False}, OWNERSHIP),
        ("mlir", generator.UPSTREAM_ACCEPTS, f"upstream:buffer-deallocation-pipeline{dynamic}"),
        ("mlir-unlowered", generator.UPSTREAM_CORRECT, f"upstream:{OWNERSHIP}{dynamic}"),
    ]
    for name, features, flag in forms:
        program = _load(generator.program(seed, main=None, **features, **switches))
        try:
            result = (program.apply(flag) if flag else program.deallocate()).result
        except (memlab.ToolError, memlab.Refusal):
            continue  # MLIR's pass crashes on some valid programs, and either may refuse
        text = re.sub(r"func\.func @(?=helper)", "func.func private @", str(result))
        yield name, _load(text).apply("upstream:symbol-dce").result


def _load(text: str) -> memlab.Program:
    return memlab.load(text, opt_tool="mlir-opt-22")


def _checked(name: str, text: str) -> Mutant:
    program, claims = _load(text), {}
    result = program.check()
    for fault in result.faults:
        call = Call(fault.witness.entry, *(int(argument or 0) for argument in fault.witness.arguments))
        met = program.run(*call, lifetimes_only=True).faults
        claims[call] = (met[0] if met else fault).kind
    return Mutant(name, text, result.verdict, claims)


def mutants(seed: int, wide: bool = True) -> Iterator[Mutant]:
    rng, switches = random.Random(seed), generator.wide(seed) if wide else {}
    own = _load(generator.program(seed, main=None, own_frees=True, **switches))
    for form, program in [("own", own), *deallocated(seed, **switches)]:
        for mutation, text in itertools.islice(mutated(program, rng), _MUTANTS_PER_PROGRAM):
            yield _checked(f"{seed}-{form}-{mutation}", text)


def counter_mutants(seed: int) -> Iterator[Mutant]:
    """The program itself comes first."""
    text = generator.program(seed, size=3, main=None, own_frees=True, counters=True)
    for mutation, changed in [
        ("unchanged", text),
        *mutated(_load(text), random.Random(seed), COUNTER_MUTATIONS),
    ]:
        yield _checked(f"{seed}-counters-{mutation}", changed)._replace(inputs=generator.INPUTS + _MORE_TRIPS)


def judge(mutant: Mutant, outcomes: Outcomes) -> str:
    verdicts = {outcome.verdict for outcome in outcomes.values()}
    if "not-lowered" in verdicts:
        return "not lowered"
    if mutant.verdict == "safe":
        return "safe" if verdicts == {"safe"} else FALSE_SAFE
    if mutant.verdict == "undecided":
        return "undecided, natively clean" if verdicts == {"safe"} else "undecided, natively faulty"
    if "safe" in verdicts:
        return FALSE_FAULT
    same_kinds = all(outcomes[call].verdict == kind for call, kind in mutant.claims.items())
    return "fault" if same_kinds else "fault of another kind"


def sweep(found: Iterable[Mutant], cache: Path | None = None) -> Iterator[tuple[Mutant, str, Outcomes]]:
    remaining = iter(found)
    while batch := list(itertools.islice(remaining, _MUTANTS_PER_BINARY)):
        for mutant, outcomes in zip(batch, native_batch.run_all([m.job() for m in batch], cache)):
            yield mutant, judge(mutant, outcomes), outcomes


def _save(mutant: Mutant, outcomes: Outcomes, folder: Path) -> None:
    calls = {outcome.verdict: call for call, outcome in outcomes.items()}
    header = "".join(f"// natively {verdict}: @{call.entry}{call[1:]}\n" for verdict, call in calls.items())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{mutant.name}.mlir").write_text(f"// check: {mutant.verdict}\n{header}{mutant.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--mutants", type=int, default=2000)
    parser.add_argument("--narrow", action="store_true", help="without the generator's wide features")
    parser.add_argument("--counters", action="store_true", help="frees that depend on counters and flags")
    parser.add_argument("--keep", type=Path, default="build/mutants", help="for the mutants not judged alike")
    parser.add_argument("--cache", type=Path, default="build/native", help="for the results of native runs")
    args = parser.parse_args()
    of_seed = counter_mutants if args.counters else partial(mutants, wide=not args.narrow)
    endless = (mutant for seed in itertools.count(args.first) for mutant in of_seed(seed))
    tally = Counter[str]()
    for mutant, judgement, outcomes in sweep(itertools.islice(endless, args.mutants), args.cache):
        tally[judgement] += 1
        if judgement not in ("safe", "fault"):
            _save(mutant, outcomes, args.keep / re.sub(r"\W+", "-", judgement.lower()))
            print(f"{mutant.name}: {judgement}", flush=True)
        if tally.total() % 100 == 0:
            print(f"so far: {dict(tally)}", flush=True)
    print(f"{tally.total()} mutants in {sum(os.times()[:4]):.0f} s of CPU: {dict(tally)}")
    sys.exit(bool(tally[FALSE_SAFE] or tally[FALSE_FAULT]))


if __name__ == "__main__":
    main()
