"""Holds `blame` against native runs, on generated programs, from tensors to the LLVM dialect.

    python -m benchmarks.diagnose.planted [--first SEED] [--count N] [--keep DIR] [--cache DIR]

Each program is compiled by mlir-opt-22 as it is, and then with one mistake of each kind planted after a
random pass. The exit status is 1 if a correct compile is blamed, or a mistake that shows natively is not.
"""

from __future__ import annotations

import argparse
import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import memlab
from harness import native
from harness.generator import tensor_program
from harness.miscompiles import MISTAKES
from harness.native_batch import Call, Job, run_all
from memlab.frontend.tool import OptTool

TOOL = "mlir-opt-22"
_TO_FREED_BUFFERS = [
    "--canonicalize",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    "--cse",
    "--buffer-deallocation-pipeline",
]
PIPELINE = [*_TO_FREED_BUFFERS, *native.LOWERING[2:]]
PLANTED = "planted"
CORRECT = "correct"
WRONG = "WRONG"
_BATCH = 10


class Compile(NamedTuple):
    """`runnable` is what the native run is made from; `log` goes from the input to the LLVM dialect."""

    seed: int
    mistake: str
    runnable: str
    log: str


@cache
def _after(text: str, *flags: str) -> tuple[str, str] | None:
    """The output and the log of these passes. None if they fail."""
    try:
        ok, output, log = OptTool(TOOL).run(
            [*flags, "--mlir-print-ir-after-all", "--mlir-disable-threading"], text
        )
    except memlab.MemlabError:
        return None
    return (output, log) if ok else None


def _finished(text: str, done: int) -> tuple[str, str] | None:
    """What to run natively, and the rest of the log, for the IR after the first `done` passes."""
    freed = _after(text, *_TO_FREED_BUFFERS[done:])
    lowered = freed and _after(freed[0], *PIPELINE[max(done, len(_TO_FREED_BUFFERS)) :])
    return (freed[0], freed[1] + lowered[1]) if freed and lowered else None


def _with_mistake(seed: int, mistake: str) -> Compile | None:
    rng = random.Random(f"{seed} {mistake}")
    for done in rng.sample(range(1, len(PIPELINE)), len(PIPELINE) - 1):
        so_far = _after(tensor_program(seed), *PIPELINE[:done])
        candidates = list(MISTAKES[mistake](so_far[0])) if so_far else []
        for text in rng.sample(candidates, min(len(candidates), 3)):
            if so_far and (rest := _finished(text, done)):
                dump = f"// -----// IR Dump After Planted ({PLANTED}) //----- //\n{text.rstrip()}\n\n\n"
                return Compile(seed, mistake, rest[0], so_far[1] + dump + rest[1])
    return None


def compiles(seed: int) -> list[Compile]:
    """The correct compile first. There is none if mlir-opt refuses the program."""
    _after.cache_clear()
    if (whole := _finished(tensor_program(seed), 0)) is None:
        return []
    planted = (_with_mistake(seed, mistake) for mistake in MISTAKES)
    return [Compile(seed, CORRECT, *whole), *filter(None, planted)]


def _run_natively(batch: Sequence[Compile], folder: Path | None) -> dict[Compile, native.Outcome]:
    together = [one for one in batch if "llvm.func" not in one.runnable]  # the others declare externals
    outcomes = run_all([Job(one.runnable) for one in together], folder)
    found = {one: outcome[Call()] for one, outcome in zip(together, outcomes)}
    return {one: found.get(one) or native.run(one.runnable) for one in batch}


def _judged(one: Compile, outcome: native.Outcome, correct: native.Outcome) -> str:
    program = memlab.load(tensor_program(one.seed), opt_tool=TOOL)
    if correct.verdict != "safe" or correct.stdout != program.run().output:
        return f"left out, as the unchanged compile is natively {correct.verdict} or prints something else"
    if one.mistake != CORRECT and (outcome.verdict, outcome.stdout) == (correct.verdict, correct.stdout):
        return "natively the same"
    result = memlab.blame(one.log, program=program)
    if one.mistake != CORRECT:
        return "blamed" if result.suspects == [PLANTED] else f"{WRONG}: {result.summary}"
    if result.kind:
        return f"{WRONG}: {result.summary}"
    return "not blamed, all established" if result.is_complete else "not blamed, with gaps"


def judgements(seeds: Sequence[int], folder: Path | None = None) -> Iterator[tuple[Compile, str]]:
    outcomes = _run_natively([one for seed in seeds for one in compiles(seed)], folder)
    correct = {one.seed: outcome for one, outcome in outcomes.items() if one.mistake == CORRECT}
    for one, outcome in outcomes.items():
        yield one, _judged(one, outcome, correct[one.seed])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument(
        "--keep", type=Path, help="a folder for the input and the log of each wrong judgement"
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps native results between sweeps")
    args = parser.parse_args()
    tally, seeds = Counter[tuple[str, str]](), range(args.first, args.first + args.count)
    for start in range(0, len(seeds), _BATCH):
        for one, judgement in judgements(seeds[start : start + _BATCH], args.cache):
            tally[one.mistake, judgement.partition(":")[0]] += 1
            print(f"seed {one.seed}, {one.mistake}: {judgement}", flush=True)
            if args.keep and judgement.startswith(WRONG):
                args.keep.mkdir(parents=True, exist_ok=True)
                (args.keep / f"{one.seed}.mlir").write_text(tensor_program(one.seed))
                (args.keep / f"{one.seed} {one.mistake}.log").write_text(one.log)
    for (mistake, judgement), count in sorted(tally.items()):
        print(f"{count:5} {mistake}: {judgement}")
    return int(any(judgement == WRONG for _, judgement in tally))


if __name__ == "__main__":
    sys.exit(main())
