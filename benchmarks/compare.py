"""Time memlab and its peers side by side, as whole processes.

MEMLAB_CORPUS=... python -m benchmarks.compare [GROUP]... [--only WORD] [--repeats 3] [--release FOLDER]

The two sides take turns, and each figure is the median. A side that takes over a second runs once.
Without a group, all run but `shapes` and `slow`, whose peers take half a minute and five minutes.
"""

import argparse
import csv
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.scaling import DRAW, SHAPES
from harness import models, scalar_loops, workloads
from harness.processes import MEMLAB, Timing, timed

ROOT = Path(__file__).parents[1]
PIPELINE = "--buffer-deallocation-pipeline"
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
# native.py gives a program 30 s, which ResNet-50 exceeds.
ASAN = [sys.executable, ROOT / "harness" / "native.py", "--timeout=3600"]
_SLOW_SECONDS = 1
_QUICK_SECONDS, _MORE_QUICK_REPEATS = 0.2, 5
_FAULTY = ROOT / "tests" / "cases" / "faulty" / "zero_trip_result_is_init.mlir"
_SMALL = ROOT / "tests" / "cases" / "passes" / "refuse_cf_loop.mlir"
_LOOPS = [
    ("odd count", "scf"),
    ("collatz", "scf"),
    ("stencil", "scf"),
    ("scratch buffer", "scf"),
    ("bubble sort", "llvm"),
]


class Contest(NamedTuple):
    name: str
    ours: list[object]
    peer: str = ""
    theirs: list[object] | None = None
    statuses: tuple[int, ...] = (0,)


def _corpus() -> Path:
    return Path(os.environ["MEMLAB_CORPUS"])


def _saved(folder: Path, name: str, text: str) -> Path:
    path = folder / f"{name}.mlir"
    path.write_text(text)
    return path


def _opt(name: str, path: Path, *flags: str) -> Contest:
    words = [path, *flags, PIPELINE]
    return Contest(f"opt {name}", [*MEMLAB, "opt", *words], "mlir-opt-22", ["mlir-opt-22", *words])


def _shape(folder: Path, shape: str, size: int) -> Contest:
    return _opt(f"{shape} {size}", _saved(folder, shape, workloads.program(shape, size)))


def small(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    yield Contest("check a small faulty case", [*MEMLAB, "check", _FAULTY], "ASan", [*ASAN, _FAULTY], (0, 1))
    yield Contest("opt a small file", [*MEMLAB, "opt", _SMALL], "mlir-opt-22", ["mlir-opt-22", _SMALL])
    if args.release:
        release = ["env", "-C", folder, f"PYTHONPATH={args.release.resolve()}", *MEMLAB]
        for name, *words in (
            ("check a small faulty case", "check", _FAULTY),
            ("opt a small file", "opt", _SMALL),
        ):
            yield Contest(name, [*MEMLAB, *words], "the release", [*release, *words], (0, 1))


def shapes(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    for shape in ("chain", "ifs", "loops"):
        yield _shape(folder, shape, 4000)


def _save_model(path: Path, form: str, megabytes: int, has_weights: bool) -> None:
    path.write_bytes(models.model(form, megabytes, 200, has_weights))


def weights(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    model, bare, page = folder / "model.mlir", folder / "bare.mlir", folder / "page.html"
    for form in ("constants", "blobs", "bytecode"):
        # In another process, because a child's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as pool:
            list(pool.map(_save_model, (model, bare), [form] * 2, [args.megabytes] * 2, (True, False)))
        name = f"{args.megabytes} MB of weights as {form}"
        yield _opt(name, model, BUFFERIZE)
        for command, *options in (("check",), ("report", "-o", page)):
            ours, theirs = ([*MEMLAB, command, path, *options] for path in (model, bare))
            yield Contest(f"{command} {name}", ours, "without the weights", theirs)


def corpus(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    with open(_corpus() / "manifest.tsv", encoding="utf-8") as manifest:
        names = [row["file"] for row in csv.DictReader(manifest, delimiter="\t")]
    files = [_corpus() / name for name in names if not name.startswith("large/")]
    listed = _saved(folder, "list", "\0".join(map(str, files)))
    reading = [
        "xargs",
        "-0",
        "-a",
        listed,
        "-n1",
        f"-P{os.cpu_count()}",
        "mlir-opt-22",
        "--allow-unregistered-dialect",
    ]
    ours = [*MEMLAB, "check", *files]
    yield Contest(
        f"check {len(files)} corpus files", ours, "mlir-opt-22 reading them", reading, (0, 1, 2, 3, 123)
    )


def real_models(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    resnet, deepseek = (
        _corpus() / "large" / f"{name}.mlir" for name in ("resnet-50-tensors", "deepseek-r1-decode")
    )
    frees = r" *(scf\.if %true \{\n *memref\.dealloc .*\n *\}|memref\.dealloc .*)\n"
    yield _opt(
        "DeepSeek without its frees", _saved(folder, "deepseek", re.sub(frees, "", deepseek.read_text()))
    )
    yield _opt("ResNet-50 from tensors", resnet, BUFFERIZE)
    for name, path in (("ResNet-50", resnet), ("DeepSeek", deepseek)):
        yield Contest(f"report {name}", [*MEMLAB, "report", path, "-o", folder / "page.html"])


def loop(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    for kernel, level in _LOOPS:
        path = _saved(folder, "loop", scalar_loops.program(kernel, 1_400_000, level))
        name = f"run 1.4 million trips: {kernel}" + (", lowered to LLVM" if level == "llvm" else "")
        yield Contest(name, [*MEMLAB, "run", path], "ASan", [*ASAN, path])


def workbench(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    for shape in ("diamonds", "ifs", "loops", "wide", "functions"):
        path = _saved(folder, shape, SHAPES[shape][0](10_000))
        ours = [sys.executable, "-c", DRAW, path]
        yield Contest(f"first draw of {shape} 10000", ours, "memlab opt", [*MEMLAB, "opt", path])


def slow(folder: Path, args: argparse.Namespace) -> Iterator[Contest]:
    yield _shape(folder, "diamonds", 28)
    resnet = folder / "resnet.mlir"
    timed(
        [
            *MEMLAB,
            "opt",
            _corpus() / "large" / "resnet-50-tensors.mlir",
            BUFFERIZE,
            "--deallocate",
            "-o",
            resnet,
        ]
    )
    yield Contest("check deallocated ResNet-50", [*MEMLAB, "check", resnet], "ASan", [*ASAN, resnet])


GROUPS: dict[str, Callable[[Path, argparse.Namespace], Iterator[Contest]]] = {
    group.__name__: group for group in (small, shapes, weights, corpus, real_models, loop, workbench, slow)
}


def race(contest: Contest, repeats: int) -> list[Timing]:
    """The first run of a side only warms the caches, unless it is slow."""
    sides = [
        (command, [timed(command, contest.statuses)]) for command in (contest.ours, contest.theirs) if command
    ]
    is_quick = sides[0][1][0].seconds < _QUICK_SECONDS
    for _ in range(repeats * _MORE_QUICK_REPEATS if is_quick else repeats):
        for command, runs in sides:
            if runs[0].seconds < _SLOW_SECONDS:
                runs.append(timed(command, contest.statuses))
    return [Timing(*map(statistics.median, zip(*(runs[1:] or runs)))) for _, runs in sides]


def row(contest: Contest, ours: Timing, theirs: Timing | None = None) -> str:
    peer = ["none", "n/a", "n/a", "n/a"]
    if theirs:
        speed = theirs.seconds / ours.seconds
        peer = [contest.peer, f"{theirs.seconds:.3g} s", f"{theirs.megabytes:.0f} MB", f"{speed:.2f}"]
    return f"| {' | '.join([contest.name, f'{ours.seconds:.3g} s', f'{ours.megabytes:.0f} MB', *peer])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--only", default="", help="run the rows whose name holds this")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=100, help="of weights")
    parser.add_argument("--release", type=Path, help="a folder with an earlier memlab, as a peer of `small`")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    print("| Work | memlab | Memory | Peer | Its time | Its memory | Times faster |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.groups or [name for name in GROUPS if name not in ("shapes", "slow")]:
            if name in ("corpus", "real_models", "slow") and "MEMLAB_CORPUS" not in os.environ:
                print(f"{name} is left out: MEMLAB_CORPUS is not set.", file=sys.stderr)
                continue
            for contest in GROUPS[name](Path(folder), args):
                if args.only in contest.name:
                    print(row(contest, *race(contest, args.repeats)), flush=True)


if __name__ == "__main__":
    main()
