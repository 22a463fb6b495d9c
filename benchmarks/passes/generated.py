"""Deallocate generated programs in every way, prove each stage safe, and compare each result with its input.

    python -m benchmarks.passes.generated [--first 0] [--count 500] [--size 16] [--narrow] [--native]

A program with wide features may be refused, and a stage of it may be undecided. Both are counted, and
neither is a problem. The exit status is 1 if there is a problem.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import memlab
from harness import generator, native_batch

PIPELINES = ("deallocate", "buffer-deallocation-pipeline")
OPT_IN = ("reuse-buffers", "plan-arena", "fold-views-into-accesses", "flatten-buffers")
_PROGRAMS_PER_BINARY = 20


@dataclass
class Trial:
    """One program, and what came of deallocating it."""

    seed: int
    text: str
    outputs: dict[str, str] = field(default_factory=dict)  # the stage's name, by its text
    refused: bool = False
    undecided: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        if self.problems:
            return "problem"
        return "refused" if self.refused else "undecided" if self.undecided else "proved"


def results(program: memlab.Program, every_stage: bool) -> Iterator[tuple[str, memlab.Program]]:
    """Each stage from deallocation on that changed something, with the opt-in passes stacked and alone."""
    if not every_stage:
        yield "deallocate", program.deallocate().result
        return
    for pipeline in PIPELINES:
        trace = program.apply(pipeline, *OPT_IN * (pipeline == "deallocate"))
        for stage in trace:
            if not stage.leaks_pending and stage.steps:
                yield f"{pipeline}, after {stage.name}", stage.program
    for flag in OPT_IN[1:]:
        if (alone := program.apply("deallocate", flag)[flag]).steps:
            yield f"deallocate, after {flag} alone", alone.program


def _check_stages(trial: Trial, program: memlab.Program, every_stage: bool) -> None:
    for name, result in results(program, every_stage):
        if (verdict := result.check(lifetimes_only=True).verdict) != "safe":
            (trial.problems if verdict == "fault" else trial.undecided).append(f"{name}: {verdict}")
        if "bufferization.dealloc" not in {op.name for op in result.module.walk()}:
            trial.outputs.setdefault(str(result), name)


def _interpret_outputs(trial: Trial, program: memlab.Program) -> None:
    before = program.run()
    for output, name in trial.outputs.items():
        reloaded = memlab.load(output)
        if name.startswith("deallocate, after bufferization") and str(reloaded.deallocate().result) != output:
            trial.problems.append("a second run changes the result")
        after = reloaded.run()
        if "undecided" in (before.verdict, after.verdict):
            trial.undecided.append(f"{name}: the run is undecided")
        elif (after.verdict, after.output) != ("safe", before.output):
            trial.problems.append(f"{name}: the run is {after.verdict} or prints something else")


def _run_outputs_natively(batch: list[Trial], cache: Path | None) -> None:
    texts = [text for trial in batch if trial.outputs for text in (trial.text, *trial.outputs)]
    outcomes = native_batch.run_all([native_batch.Job(text) for text in texts], cache)
    runs = {text: outcome[native_batch.Call()] for text, outcome in zip(texts, outcomes)}
    for trial in batch:
        for output, name in trial.outputs.items():
            before, after = runs[trial.text], runs[output]
            if before.verdict not in ("leak", "safe"):
                trial.problems.append(f"natively the input is {before.verdict} {before.detail[:200]}")
            elif after.verdict != "safe":
                trial.problems.append(f"{name}: natively {after.verdict} {after.detail[:200]}")
            elif after.stdout != before.stdout:
                trial.problems.append(f"{name}: natively it prints something else")


def trials(
    seeds: Iterable[int],
    size: int = 16,
    wide: bool = False,
    natively: bool = False,
    cache: Path | None = None,
    every_stage: bool = True,
) -> list[Trial]:
    batch = []
    for seed in seeds:
        switches = generator.wide(seed) if wide else {}
        trial = Trial(seed, generator.program(seed, size, observable_clones=True, **switches))
        program = memlab.load(trial.text)
        try:
            _check_stages(trial, program, every_stage)
            if every_stage:
                _interpret_outputs(trial, program)
        except memlab.Refusal:
            trial.refused = True
        except memlab.ToolError as error:
            trial.problems.append(f"the opt tool rejects a stage: {error}")
        if not wide:
            trial.problems += trial.undecided + ["refused"] * trial.refused
        batch.append(trial)
    if natively:
        _run_outputs_natively(batch, cache)
    return batch


def problems(seeds: Iterable[int], **options: bool) -> list[str]:
    return [
        f"seed {trial.seed}, {problem}" for trial in trials(seeds, **options) for problem in trial.problems
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--size", type=int, default=16)
    parser.add_argument("--narrow", action="store_true", help="without the generator's wide features")
    parser.add_argument("--result-only", action="store_true", help="of the default pipeline, not each stage")
    parser.add_argument("--native", action="store_true", help="also compile and run under ASan")
    parser.add_argument(
        "--keep", type=Path, default="build/generated", help="for the programs with a problem"
    )
    parser.add_argument("--cache", type=Path, default="build/native", help="for the results of native runs")
    args = parser.parse_args()
    seeds, tally = range(args.first, args.first + args.count), Counter[str]()
    for start in range(0, len(seeds), _PROGRAMS_PER_BINARY):
        batch = seeds[start : start + _PROGRAMS_PER_BINARY]
        for trial in trials(batch, args.size, not args.narrow, args.native, args.cache, not args.result_only):
            tally[trial.outcome] += 1
            if trial.problems:
                args.keep.mkdir(parents=True, exist_ok=True)
                (args.keep / f"{trial.seed}.mlir").write_text(trial.text)
                print(*(f"seed {trial.seed}, {problem}" for problem in trial.problems), sep="\n")
        print(f"{tally.total()} programs in {sum(os.times()[:4]):.0f} s of CPU: {dict(tally)}", flush=True)
    sys.exit(bool(tally["problem"]))


if __name__ == "__main__":
    main()
