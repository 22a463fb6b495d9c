"""Holds the checker and the interpreter against native runs, on programs lowered to the LLVM dialect.

    python -m benchmarks.checker.lowered [--first SEED] [--mutants N] [--keep DIR] [--cache DIR]

The programs are the faulty and safe cases of the tests, and the mutants of `mutations`. mlir-opt-22 lowers
each, taking turns among `LOWERINGS`. The exit status is 1 if a verdict or a run is wrong.
"""

from __future__ import annotations

import argparse
import itertools
import os
import re
import sys
from collections import Counter
from pathlib import Path

import memlab
from benchmarks.checker import mutations
from harness import native
from harness.native_batch import Call, Outcomes
from memlab.frontend.tool import OptTool

CASES = Path(__file__).parents[2] / "tests" / "cases"
_TO_BRANCHES = native.LOWERING[: native.LOWERING.index("--convert-vector-to-llvm")]
LOWERINGS = {
    "generic-functions": native.LOWERING,
    "malloc": [flag.partition("=")[0] for flag in native.LOWERING],
    "aligned-alloc": [flag.replace("use-generic-functions", "use-aligned-alloc") for flag in native.LOWERING],
    "memrefs-only": [*_TO_BRANCHES, "--finalize-memref-to-llvm"],
    "functions-only": [*_TO_BRANCHES, "--convert-func-to-llvm", "--convert-cf-to-llvm"],
}
KEPT, WRONG = "kept", "WRONG"
_OF_BOUNDS = ("out-of-bounds", "bad-layout")


def lowered(text: str, lowering: str) -> memlab.Program | None:
    """None if mlir-opt cannot lower it."""
    outcome = OptTool("mlir-opt-22").run([*LOWERINGS[lowering], "--mlir-print-op-generic"], text)
    return memlab.load(outcome.output, opt_tool="mlir-opt-22") if outcome.ok else None


def on_lifetimes(program: memlab.Program) -> str:
    """The verdict, or the kinds of fault, with bounds left out."""
    result = program.check(lifetimes_only=True)
    kinds = sorted({fault.kind for fault in result.faults}.difference(_OF_BOUNDS))
    return ", ".join(kinds) or ("undecided" if result.verdict == "undecided" else "safe")


def judge_verdict(mutant: mutations.Mutant, program: memlab.Program, outcomes: Outcomes) -> str:
    """The verdict before lowering has been held against native runs by `mutations`."""
    verdict = program.check(lifetimes_only=True).verdict
    before = memlab.load(mutant.text, opt_tool="mlir-opt-22").check(lifetimes_only=True).verdict
    if verdict == before:
        return KEPT
    is_clean = all(outcome.verdict == "safe" for outcome in outcomes.values())
    if verdict == "undecided":
        return "no longer decided"
    if before == "undecided" and (verdict == "safe") == is_clean:
        return "newly decided"
    return WRONG


def judge_run(program: memlab.Program, call: Call, outcome: native.Outcome) -> str:
    run = program.run(*call)
    if run.verdict == "undecided":
        return "run undecided"
    if outcome.verdict == "safe":
        return "run agrees" if run.verdict == "safe" and run.output == outcome.stdout else f"run {WRONG}"
    if not run.faults:
        return f"run {WRONG}"
    return "run agrees" if run.faults[0].kind == outcome.verdict else "run has another kind of fault"


def _sweep_cases(tally: Counter[str]) -> None:
    for path in sorted([*CASES.glob("faulty/*.mlir"), *CASES.glob("safe/*.mlir")]):
        before = on_lifetimes(memlab.load(path, opt_tool="mlir-opt-22"))
        for lowering in LOWERINGS:
            program = lowered(path.read_text(), lowering)
            after = on_lifetimes(program) if program else "not lowered"
            tally[f"case {KEPT if after == before else WRONG}"] += 1
            if after != before:
                print(f"{path.parent.name}/{path.name}, {lowering}: {before} became {after}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--mutants", type=int, default=300)
    parser.add_argument("--no-cases", action="store_true", help="only the mutants")
    parser.add_argument("--keep", type=Path, default="build/lowered", help="for the mutants not judged alike")
    parser.add_argument("--cache", type=Path, default="build/native", help="for the results of native runs")
    args = parser.parse_args()
    tally = Counter[str]()
    if not args.no_cases:
        _sweep_cases(tally)
    endless = (mutant for seed in itertools.count(args.first) for mutant in mutations.mutants(seed))
    swept = mutations.sweep(itertools.islice(endless, args.mutants), args.cache)
    for (mutant, judgement, outcomes), lowering in zip(swept, itertools.cycle(LOWERINGS)):
        program = None if judgement == "not lowered" else lowered(mutant.text, lowering)
        if program is None:
            tally["not lowered"] += 1
            continue
        found = [judge_verdict(mutant, program, outcomes)]
        found += [judge_run(program, call, outcome) for call, outcome in outcomes.items()]
        tally.update(found)
        if odd := sorted(set(found) - {KEPT, "run agrees"}):
            args.keep.mkdir(parents=True, exist_ok=True)
            name = re.sub(r"\W+", "-", f"{mutant.name}-{lowering}")
            (args.keep / f"{name}.mlir").write_text(program.module.source.text)
            (args.keep / f"{name}.before.mlir").write_text(mutant.text)
            print(f"{name} ({judgement}): {', '.join(odd)}", flush=True)
    print(f"in {sum(os.times()[:4]):.0f} s of CPU: {dict(sorted(tally.items()))}")
    sys.exit(any(WRONG in judgement for judgement in tally))


if __name__ == "__main__":
    main()
