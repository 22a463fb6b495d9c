"""Deallocate generated programs, and compare each result with its input.

python benchmarks/passes_generated.py [--first 0] [--count 500] [--size 16] [--native] [--no-proof]
"""

import argparse
from collections.abc import Iterator

import generator
import native

import memlab

PIPELINES = {
    "default": ["deallocate"],
    "reuse": ["deallocate", "reuse-buffers"],
    "arena": ["deallocate", "plan-arena"],
    "accesses": ["deallocate", "fold-views-into-accesses", "flatten-buffers"],
    "mlir-defaults": ["buffer-deallocation-pipeline"],
    "dynamic": ["buffer-deallocation-pipeline=private-function-dynamic-ownership=true", "early-frees"],
}


def problems(seed: int, size: int = 16, natively: bool = False, prove: bool = True) -> Iterator[str]:
    text = generator.program(seed, size, observable_clones=True)
    program = memlab.load(text)
    expected = (native.run(text).stdout if natively else program.run().output).split()
    tried: set[str] = set()
    for name, passes in PIPELINES.items():
        trace = program.apply(*passes)
        printed = str(trace.result)
        if printed in tried:
            continue
        tried.add(printed)
        run = trace.result.run()
        if (run.verdict, run.output.split()) != ("safe", expected):
            yield f"{name}: interpreted: {run.verdict}"
        if natively and ((outcome := native.run(printed)).verdict, outcome.stdout.split()) != (
            "safe",
            expected,
        ):
            yield f"{name}: native: {outcome.verdict} {outcome.detail[:200]}"
        for stage in trace if prove else ():
            if not stage.leaks_pending and stage.verdict != "safe":
                yield f"{name}: after {stage.name}: {stage.verdict}"
        if prove and name == "default" and str(memlab.load(printed).deallocate().result) != printed:
            yield f"{name}: a second run changes it"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--size", type=int, default=16)
    parser.add_argument("--native", action="store_true", help="also compile and run under ASan")
    parser.add_argument("--no-proof", action="store_true", help="skip the checker")
    args = parser.parse_args()
    failed = 0
    for seed in range(args.first, args.first + args.count):
        try:
            found = list(problems(seed, args.size, args.native, not args.no_proof))
        except memlab.MemlabError as error:
            found = [str(error)]
        failed += bool(found)
        for problem in found:
            print(f"seed {seed}: {problem}", flush=True)
    print(f"{args.count - failed} of {args.count} programs are right under {', '.join(PIPELINES)}")


if __name__ == "__main__":
    main()
