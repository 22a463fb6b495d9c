"""Deallocate generated programs in every way, prove each stage safe, and compare each result with its input.

python -m benchmarks.passes.generated [--first 0] [--count 500] [--size 16] [--native]
"""

import argparse
import re
from collections.abc import Iterable, Iterator

import memlab
from harness import generator, native

PIPELINES = ("deallocate", "buffer-deallocation-pipeline")
OPT_IN = ("reuse-buffers", "plan-arena", "fold-views-into-accesses", "flatten-buffers")
_PROGRAMS_PER_BINARY = 20
_DIVIDER = "123456789\n"


def results(program: memlab.Program) -> Iterator[tuple[str, memlab.Program]]:
    """Each stage from deallocation on that changed something, with the opt-in passes stacked and alone."""
    for pipeline in PIPELINES:
        trace = program.apply(pipeline, *OPT_IN * (pipeline == "deallocate"))
        for stage in trace:
            if not stage.leaks_pending and stage.steps:
                yield f"{pipeline}, after {stage.name}", stage.program
    for flag in OPT_IN[1:]:
        if (alone := program.apply("deallocate", flag)[flag]).steps:
            yield f"deallocate, after {flag} alone", alone.program


def problems(seeds: Iterable[int], size: int = 16, natively: bool = False) -> Iterator[str]:
    inputs, outputs, expected = [], [], []
    for seed in seeds:
        text = generator.program(seed, size, observable_clones=True)
        program = memlab.load(text)
        inputs.append(text)
        printed = program.run().output
        finished = {}
        for name, result in results(program):
            if (verdict := result.check().verdict) != "safe":
                yield f"seed {seed}, {name}: {verdict}"
            if "bufferization.dealloc" not in {op.name for op in result.module.walk()}:
                finished.setdefault(str(result), name)
        for output, name in finished.items():
            reloaded = memlab.load(output)
            if (
                name.startswith("deallocate, after bufferization")
                and str(reloaded.deallocate().result) != output
            ):
                yield f"seed {seed}: a second run changes the result"
            run = reloaded.run()
            if (run.verdict, run.output) != ("safe", printed):
                yield f"seed {seed}, {name}: the run is {run.verdict} or prints something else"
            outputs.append(output)
            expected.append(len(inputs) - 1)
    if natively:
        before, after = (native.run(_as_one_program(texts), timeout=300) for texts in (inputs, outputs))
        printed_by = before.stdout.split(_DIVIDER)
        if before.verdict not in ("leak", "safe"):
            yield f"seeds {seeds}: natively the input is {before.verdict} {before.detail[:200]}"
        elif (after.verdict, after.stdout.split(_DIVIDER)[:-1]) != (
            "safe",
            [printed_by[i] for i in expected],
        ):
            yield f"seeds {seeds}: natively {after.verdict}, or another output {after.detail[:200]}"


def _as_one_program(texts: list[str]) -> str:
    """Linking and starting ASan cost more than compiling, so many programs share a binary."""
    bodies = (re.sub(r"^module \{\n(.*)\}\s*\Z", r"\1", text, flags=re.M | re.S) for text in texts)
    renamed = "".join(re.sub(r"(@\w+|#map\d*)", rf"\1_{i}", body) for i, body in enumerate(bodies))
    calls = "".join(f"call @main_{i}() : () -> ()\nvector.print %divider : i32\n" for i in range(len(texts)))
    return f"{renamed}\nfunc.func @main() {{\n%divider = arith.constant {_DIVIDER} : i32\n{calls}return\n}}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--size", type=int, default=16)
    parser.add_argument("--native", action="store_true", help="also compile and run under ASan")
    args = parser.parse_args()
    seeds, found = range(args.first, args.first + args.count), 0
    for start in range(0, len(seeds), _PROGRAMS_PER_BINARY):
        for problem in problems(seeds[start : start + _PROGRAMS_PER_BINARY], args.size, args.native):
            found += 1
            print(problem, flush=True)
        print(f"{min(start + _PROGRAMS_PER_BINARY, len(seeds))} programs, {found} problems", flush=True)


if __name__ == "__main__":
    main()
