"""Compares `check` with an enumeration of schedules, on generated programs with asynchronous work.

Half are mutated. With `--runtime`, those of the async dialect are first turned into coroutines, and with
`--functions` their tasks into calls of an `async.func`.
`--implicit` takes OpenMP, `nvgpu` and DMA in their place.
"""

from __future__ import annotations

import argparse
from collections import Counter
from functools import partial

from tqdm import tqdm

import memlab
from harness import native
from harness.schedules import implicit_waits
from harness.schedules.token_graphs import generate


def verdicts(seed: int, form: str = "") -> tuple[str, str]:
    """What the enumeration says, and what `check` says. A fault counts only if its witness replays."""
    graph = implicit_waits.generate(seed) if form == "implicit" else generate(seed)
    if form == "functions" and graph.dialect == "async":
        graph.dialect = "async.func"
    program = memlab.load(graph.text(), opt_tool="mlir-opt-22")
    if form == "runtime" and graph.dialect == "async":
        program = program.apply("--async-to-async-runtime")[-1].program
    result = program.check()
    for fault in result.faults[:1]:
        assert program.run(fault.witness, lifetimes_only=True).faults[0].identity == fault.identity
    return "fault" if graph.has_fault() else "safe", result.verdict


def native_verdict(seed: int) -> tuple[str, str]:
    """What `check` says, and what a native run with MLIR's async runtime finds under ASan.

    A fault runs on its witness, with a delay in the task that races. A safe program delays every third task.
    """
    graph = generate(seed)
    program = memlab.load(graph.text(), opt_tool="mlir-opt-22")
    if not (faults := program.check().faults):
        tasks = [op for op in program.module.walk() if op.name == "async.execute"]
        text = graph.delayed_text([repr(op.results[0]) for op in tasks[seed % 3 :: 3]], True, False, 1)
        return program.check().verdict, native.run(text).verdict
    fault = faults[0]
    late = [op for op in (fault.op, *fault.op.ancestors()) if op.name == "async.execute"][:1]
    inputs = [given or 0 for given in (*fault.witness.arguments, 0, 0, 0)][:3]
    return fault.kind, native.run(graph.delayed_text([repr(op.results[0]) for op in late], *inputs)).verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--first", type=int, default=0)
    for form in ("runtime", "functions", "implicit"):
        parser.add_argument(f"--{form}", dest="form", action="store_const", const=form, default="")
    parser.add_argument("--native", action="store_true", help="compare with native runs of the async dialect")
    options = parser.parse_args()
    seeds = list(range(options.first, options.first + options.count))
    if options.native or options.form == "functions":
        seeds = [seed for seed in seeds if generate(seed).dialect == "async"]
    compare = native_verdict if options.native else partial(verdicts, form=options.form)
    found = {seed: compare(seed) for seed in tqdm(seeds, disable=None)}
    sides = ("check", "native run") if options.native else ("schedules", "check")
    for (first, second), count in sorted(Counter(found.values()).items()):
        differing = [seed for seed, pair in found.items() if pair == (first, second) and first != second]
        print(f"{sides[0]}: {first}, {sides[1]}: {second}: {count}", *differing)
    return int(any(second not in (first, "undecided") for first, second in found.values()))


if __name__ == "__main__":
    raise SystemExit(main())
