"""Holds the checker against native runs, on deallocated random programs with one mutation each.

    python -m benchmarks.checker.mutations [--first SEED] [--count N] [--keep DIR]

Each seed is deallocated by mlir-opt-22 and by memlab, and mutated both before and after the deallocations
are lowered. Each mutant runs under ASan on all the generator's inputs, and on the checker's witnesses.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import memlab
from harness import generator, native
from memlab.ir import I1, Op, Value, attributes
from memlab.ir.copying import copy_module
from memlab.ir.names import name_values
from memlab.ir.nodes import SEGMENTS

FREES = ("memref.dealloc", "bufferization.dealloc")
OWNERSHIP = "ownership-based-buffer-deallocation"
_BATCH = 24
# One process for each run, so that a fault in one does not hide the others.
_DRIVER = r"""
#include <sys/wait.h>
#include <unistd.h>
#define RUN(f, p, q, n) void f(_Bool, _Bool, long); run(f, p, q, n);
static void run(void (*f)(_Bool, _Bool, long), int p, int q, long n) {
  if (!fork()) {
    alarm(20);
    f(p, q, n);
    fputs(allocs == frees ? "CLEAN" : "LEAK", stderr);
    _exit(0);
  }
  wait(0);
  fputs("\nEND OF RUN\n", stderr);
}
int main(void) { %s }
"""


class Mutant(NamedTuple):
    name: str
    text: str
    verdict: str
    claims: dict[generator.Input, str]  # the first fault of each witness
    seconds: float


def _insert(op: Op, before: Op) -> None:
    ops = list(before.block.ops)
    ops.insert(ops.index(before), op)
    before.block.set_ops(ops)


def _constant(truth: str, before: Op) -> Value:
    op = Op("arith.constant", [], f"value = {truth}")
    _insert(op, before)
    return op.add_result(I1)


def _replace_by_false(value: Value, ops: list[Op], before: Op) -> None:
    false = _constant("false", before)
    for op in ops:
        op.operands = [false if operand is value else operand for operand in op.operands]


def drop_free(ops: list[Op], rng: random.Random) -> None:
    free = rng.choice([op for op in ops if op.name in FREES])
    for result in free.results:
        _replace_by_false(result, ops, free)
    free.block.ops.remove(free)


def repeat_free(ops: list[Op], rng: random.Random) -> None:
    free = rng.choice([op for op in ops if op.name in FREES])
    twin = Op(free.name, list(free.operands), free.properties)
    for result in free.results:
        twin.add_result(result.type)
    _insert(twin, free)


def move_free(ops: list[Op], rng: random.Random) -> None:
    """Earlier in its block, or out of the region around it."""
    free = rng.choice([op for op in ops if op.name in FREES])
    anchor = free.parent if rng.random() < 0.3 and free.parent.name.startswith("scf.") else free
    if anchor is not free and (free.results or any(value.block is free.block for value in free.operands)):
        raise IndexError
    siblings = anchor.block.ops
    first = max((siblings.index(v.op) + 1 for v in free.operands if v.op in siblings), default=0)
    target = rng.choice(siblings[first : siblings.index(anchor) + (anchor is not free)])
    free.block.ops.remove(free)
    _insert(free, target)


def flip_flag(ops: list[Op], rng: random.Random) -> None:
    def flags(op: Op) -> list[int]:
        is_guard = op.name == "scf.if" and any(inner.name in FREES for inner in op.regions[0].blocks[0].ops)
        passes_on = op.name.endswith(("yield", "br", "return", "for")) or op.name in FREES or is_guard
        return [
            i
            for i, v in enumerate(op.operands)
            if passes_on and v.type is I1 and (i or op.name != "cf.cond_br")
        ]

    user, position = rng.choice([(op, i) for op in ops for i in flags(op)])
    flip = Op("arith.xori", [user.operands[position], _constant("true", user)])
    _insert(flip, user)
    user.operands = [*user.operands[:position], flip.add_result(I1), *user.operands[position + 1 :]]


def drop_retained(ops: list[Op], rng: random.Random) -> None:
    free = rng.choice([op for op in ops if op.name == "bufferization.dealloc" and op.results])
    position, (entries, _, retained) = rng.randrange(len(free.results)), free.integers(SEGMENTS)
    _replace_by_false(free.results.pop(position), ops, free)
    free.operands = [v for i, v in enumerate(free.operands) if i != 2 * entries + position]
    free.set_attr(SEGMENTS, attributes.array([entries, entries, retained - 1], "i32"))


MUTATIONS: list[Callable[[list[Op], random.Random], None]] = [
    drop_free,
    repeat_free,
    move_free,
    flip_flag,
    drop_retained,
]


def deallocated(seed: int) -> Iterator[tuple[str, memlab.Program]]:
    """With @tested as the only entry point, since that is the one that runs natively."""
    dynamic = "=private-function-dynamic-ownership" * (seed % 2)
    # Natively, a bufferization.dealloc is what MLIR lowers it to, and that is wrong for shifted views.
    forms = [
        ("memlab", {}, None),
        ("memlab-unlowered", {"shifted_views": False}, OWNERSHIP),
        ("mlir", generator.UPSTREAM_ACCEPTS, f"upstream:buffer-deallocation-pipeline{dynamic}"),
        ("mlir-unlowered", generator.UPSTREAM_CORRECT, f"upstream:{OWNERSHIP}{dynamic}"),
    ]
    for name, features, flag in forms:
        program = memlab.load(generator.program(seed, main=None, **features), opt_tool="mlir-opt-22")
        try:
            result = (program.apply(flag) if flag else program.deallocate()).result
        except memlab.ToolError:
            continue  # MLIR's pass crashes on some valid programs
        text = re.sub(r"func\.func @(?!tested\b)", "func.func private @", str(result))
        yield name, memlab.load(text, opt_tool="mlir-opt-22").apply("upstream:symbol-dce").result


def mutants(seed: int) -> Iterator[Mutant]:
    rng = random.Random(seed)
    for form, program in deallocated(seed):
        for mutation in rng.sample(MUTATIONS, len(MUTATIONS)):
            module = copy_module(program.module)
            try:
                mutation(module.walk(), rng)
            except IndexError:
                continue  # there is nothing to apply it to
            name_values(module.root)
            text = str(memlab.Program(module, program.contracts, program.tool))
            mutant, start = memlab.load(text, opt_tool=program.tool), time.process_time()
            result = mutant.check()
            claims = {tuple(map(int, [*fault.witness.arguments, 0, 0, 0][:3])): "" for fault in result.faults}
            for inputs in claims:
                claims[inputs] = mutant.run("tested", *inputs, lifetimes_only=True).faults[0].kind
            yield Mutant(
                f"{seed}-{form}-{mutation.__name__}",
                text,
                result.verdict,
                claims,
                time.process_time() - start,
            )
            break


def run_natively(batch: Sequence[Mutant]) -> list[dict[generator.Input, str]]:
    """The verdict for each input of each mutant, all from one binary."""
    runs = [
        (i, inputs) for i, m in enumerate(batch) for inputs in dict.fromkeys([*generator.INPUTS, *m.claims])
    ]
    bodies = [re.sub(r"@(\w+)", rf"@m{i}_\1", m.text) for i, m in enumerate(batch)]
    bodies = [re.sub(r"#(map|set)(\d*)", rf"#m{i}_\1\2", body) for i, body in enumerate(bodies)]
    source = "\n".join(re.sub(r"^module \{$|^\}$", "", body, flags=re.M) for body in bodies)
    calls = "\n".join(f"RUN(m{i}_tested, {p}, {q}, {n})" for i, (p, q, n) in runs)
    runtime = native.RUNTIME.partition("void program_main")[0] + _DRIVER % calls
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(native, "RUNTIME", runtime):
        options = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0:symbolize=0:print_legend=0"}
        done = subprocess.run(
            [native._compile(source, Path(folder))], capture_output=True, text=True, env=options
        )
    names = {**native.ASAN_VERDICTS, "CLEAN": "safe", "LEAK": "leak"}
    verdicts: list[dict[generator.Input, str]] = [{} for _ in batch]
    for (i, inputs), report in zip(runs, done.stderr.split("END OF RUN")[:-1], strict=True):
        verdicts[i][inputs] = next((verdict for text, verdict in names.items() if text in report), "crash")
    return verdicts


def judge(mutant: Mutant, verdicts: dict[generator.Input, str]) -> str:
    if mutant.verdict == "safe":
        return "safe" if set(verdicts.values()) == {"safe"} else "FALSE SAFE"
    if any(verdicts[inputs] == "safe" for inputs in mutant.claims):
        return "FALSE FAULT"
    same_kinds = all(verdicts[inputs] == kind for inputs, kind in mutant.claims.items())
    return mutant.verdict if same_kinds else "fault of another kind"


def sweep(seeds: Sequence[int]) -> Iterator[tuple[Mutant, str]]:
    per_batch = _BATCH // 4
    for start in range(0, len(seeds), per_batch):
        batch = [mutant for seed in seeds[start : start + per_batch] for mutant in mutants(seed)]
        yield from ((mutant, judge(mutant, verdicts)) for mutant, verdicts in zip(batch, run_natively(batch)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--keep", type=Path, help="a folder for the mutants that are not judged alike")
    args = parser.parse_args()
    tally, slowest = Counter[str](), 0.0
    for mutant, outcome in sweep(range(args.first, args.first + args.count)):
        tally[outcome] += 1
        slowest = max(slowest, mutant.seconds)
        if tally.total() % 100 == 0:
            print(f"so far: {dict(tally)}", flush=True)
        if outcome not in ("safe", "fault") or mutant.seconds > 2:
            print(
                f"{mutant.name}: {outcome} in {mutant.seconds:.1f} s, after {tally.total()} mutants",
                flush=True,
            )
            if args.keep:
                args.keep.mkdir(exist_ok=True)
                (args.keep / f"{mutant.name}.mlir").write_text(mutant.text)
    print(f"{tally.total()} mutants: {dict(tally)}; the slowest check took {slowest:.1f} s")


if __name__ == "__main__":
    main()
