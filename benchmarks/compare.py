"""Time memlab and the native tools side by side, as whole processes.

MEMLAB_CORPUS=... python -m benchmarks.compare [--repeats 5] [--only WORD]

The two sides take turns, and each figure is the median. A side that takes over 20 s runs once.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import workloads
from harness.processes import MEMLAB, Timing, timed

HERE = Path(__file__).parent
PIPELINE = "--buffer-deallocation-pipeline"
# native.py gives a program 30 s, which ResNet-50 exceeds.
ASAN = [sys.executable, HERE.parent / "harness" / "native.py", "--timeout=3600"]
_SLOW_SECONDS = 20


class Contest(NamedTuple):
    name: str
    ours: list[object]
    theirs: list[object]
    status: int = 0


def contests(folder: Path) -> Iterator[Contest]:
    def opt(name: str, text: str) -> Contest:
        path = folder / f"{name}.mlir"
        path.write_text(text)
        return Contest(f"opt {name}", [*MEMLAB, "opt", path, PIPELINE], ["mlir-opt-22", path, PIPELINE])

    faulty = HERE.parent / "tests" / "cases" / "faulty" / "zero_trip_result_is_init.mlir"
    yield Contest("check a small faulty case", [*MEMLAB, "check", faulty], [*ASAN, faulty], status=1)
    for shape, size in (("chain", 4000), ("ifs", 4000), ("loops", 4000), ("diamonds", 28)):
        yield opt(f"{shape} {size}", workloads.program(shape, size))
    if "MEMLAB_CORPUS" not in os.environ:
        print("The models are left out: MEMLAB_CORPUS is not set.", file=sys.stderr)
        return
    large = Path(os.environ["MEMLAB_CORPUS"]) / "large"
    frees = r" *(scf\.if %true \{\n *memref\.dealloc .*\n *\}|memref\.dealloc .*)\n"
    yield opt(
        "DeepSeek without its frees", re.sub(frees, "", (large / "deepseek-r1-decode.mlir").read_text())
    )
    resnet = folder / "resnet.mlir"
    bufferize = "--one-shot-bufferize=bufferize-function-boundaries"
    timed([*MEMLAB, "opt", large / "resnet-50-tensors.mlir", bufferize, "--deallocate", "-o", resnet])
    yield Contest("check deallocated ResNet-50", [*MEMLAB, "check", resnet], [*ASAN, resnet])


def race(contest: Contest, repeats: int) -> list[Timing]:
    ours: list[Timing] = []
    theirs: list[Timing] = []
    timed(contest.ours, (contest.status,))  # warms the file and bytecode caches
    for _ in range(repeats):
        for runs, command, status in ((ours, contest.ours, contest.status), (theirs, contest.theirs, 0)):
            if not runs or runs[0].seconds < _SLOW_SECONDS:
                runs.append(timed(command, (status,)))
    return [Timing(*map(statistics.median, zip(*runs))) for runs in (ours, theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="run the rows whose name holds this")
    args = parser.parse_args()
    print("| Work | memlab | Peer | Times faster | Memory | Peer's memory |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for contest in contests(Path(folder)):
            if args.only in contest.name:
                ours, theirs = race(contest, args.repeats)
                seconds = (
                    f"{ours.seconds:.2f} s | {theirs.seconds:.2f} s | {theirs.seconds / ours.seconds:.1f}"
                )
                memory = f"{ours.megabytes:.0f} MB | {theirs.megabytes:.0f} MB"
                print(f"| {contest.name} | {seconds} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
