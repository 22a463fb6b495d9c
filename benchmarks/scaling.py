"""Time each command on programs of one size and of ten times that, and print how time and memory grow.

python -m benchmarks.scaling [--shapes a,b] [--commands a,b]
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from harness import workloads
from harness.processes import MEMLAB, Timing, timed

T = "memref<16xf32>"
_MAIN = f"""func.func @main() {{
%c = arith.constant true
%one = arith.constant 1.0 : f32
%in = memref.alloca() : {T}
linalg.fill ins(%one : f32) outs(%in : {T})
BODY
return
}}"""


def _layer(name: str, source: str) -> str:
    return f"{name} = memref.alloc() : {T}\nmemref.copy {source}, {name} : {T} to {T}\n"


def _function(number: int, body: str) -> str:
    return f"func.func private @f{number}(%in: {T}, %c: i1) -> {T} {{\n{body}return %out : {T}\n}}\n"


def _call(result: str, number: int, argument: str) -> str:
    return f"{result} = func.call @f{number}({argument}, %c) : ({T}, i1) -> {T}\n"


def functions(n: int) -> str:
    body = _layer("%a", "%in") + _layer("%b", "%a") + f"%out = arith.select %c, %b, %in : {T}\n"
    calls = "".join(_call(f"%r{i}", i, "%in") for i in range(n))
    return "".join(_function(i, body) for i in range(n)) + _MAIN.replace("BODY", calls)


def call_chain(n: int) -> str:
    links = "".join(_function(i, _layer("%a", "%in") + _call("%out", i + 1, "%a")) for i in range(n))
    return links + _function(n, _layer("%out", "%in")) + _MAIN.replace("BODY", _call("%r", 0, "%in"))


def nesting(n: int) -> str:
    opening = "".join(f"%r{i} = scf.if %c -> {T} {{\n" + _layer(f"%a{i}", "%in") for i in range(n))
    closing = "".join(
        f"memref.copy %a{i}, %r{i + 1} : {T} to {T}\nscf.yield %r{i + 1} : {T}\n"
        f"}} else {{\nscf.yield %in : {T}\n}}\n"
        for i in reversed(range(n))
    )
    return _MAIN.replace("BODY", opening + _layer(f"%r{n}", "%in") + closing)


def live_buffers(n: int) -> str:
    uses = "".join(f"memref.copy %a{i}, %in : {T} to {T}\n" for i in range(n))
    return _MAIN.replace("BODY", "".join(_layer(f"%a{i}", "%in") for i in range(n)) + uses)


def selects(n: int) -> str:
    links = (
        _layer(f"%a{i}", f"%s{i}") + f"%s{i + 1} = arith.select %c, %a{i}, %s{i} : {T}\n" for i in range(n)
    )
    return _MAIN.replace("BODY", _layer("%s0", "%in") + "".join(links) + _layer("%last", f"%s{n}"))


def constants(megabytes: int) -> str:
    words = megabytes * 1_000_000 // 8
    data = (
        f'memref.global constant @w : memref<{words}xf32> = dense<"0x{"0000803F00000040" * (words // 2)}">\n'
    )
    return data + _MAIN.replace(
        "BODY", f"%w = memref.get_global @w : memref<{words}xf32>\n" + _layer("%a", "%in")
    )


SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "functions": (functions, 1000),
    "call-chain": (call_chain, 500),
    "nesting": (nesting, 45),
    "live-buffers": (live_buffers, 3000),
    "selects": (selects, 1000),
    **{name: (partial(workloads.program, name), 1000) for name in workloads.SHAPES},
    # Last, because a child's peak memory starts from that of this process.
    "constants-MB": (constants, 10),
}
# RAW has no frees, and FREED is the same program deallocated.
COMMANDS = {
    "load": "opt RAW --no-passes",
    "deallocate": "opt RAW -o FREED",
    "opt-in": "opt RAW --reuse-buffers --plan-arena --fold-views-into-accesses --flatten-buffers",
    "run": "run FREED",
    "check": "check FREED",
    "blame": "blame FREED --passes=--cse",
    "report": "report RAW -o OUT",
    "widget": "RAW",
}
# The kernel's part in a cell that shows a workbench: the passes, the answers for the panes that are open,
# and the saved picture. A kernel does not exit, so freeing all that is not counted.
DRAW = """import os, sys, memlab
memlab.Workbench(sys.argv[1])._ipython_display_()
os._exit(0)
"""


def growth(small: Timing, large: Timing) -> str:
    seconds, megabytes = large.cpu_seconds / small.cpu_seconds, large.megabytes / small.megabytes
    return f"{large.cpu_seconds:.1f} s ×{seconds:.0f}, {large.megabytes:.0f} MB ×{megabytes:.0f}"


def chosen(description: str, commands: Iterable[str]) -> tuple[list[str], list[str]]:
    """The shapes and the commands that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--commands", default=",".join(commands))
    args = parser.parse_args()
    return args.shapes.split(","), args.commands.split(",")


def main() -> None:
    shapes, commands = chosen(__doc__, COMMANDS)
    print("Each cell: CPU seconds and megabytes at the larger size, and their growth from the smaller.\n")
    print(f"| Shape | {' | '.join(commands)} |\n|{'---|' * (len(commands) + 1)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in shapes:
            shape, size = SHAPES[name]
            files = [
                {key: Path(folder, f"{key}{n}") for key in ("RAW", "FREED", "OUT")} for n in (size, 10 * size)
            ]
            for paths, n in zip(files, (size, 10 * size)):
                paths["RAW"].write_text(shape(n))
            cells = []
            for command in commands:
                words = COMMANDS[command].split()
                program = [sys.executable, "-c", DRAW] if command == "widget" else MEMLAB
                small, large = (
                    timed([*program, *(paths.get(word, word) for word in words)]) for paths in files
                )
                cells.append(growth(small, large))
            print(f"| {name} {10 * size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
