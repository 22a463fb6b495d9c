"""CPU seconds that `check` takes on programs of growing size, before and after deallocation.

python benchmarks/checker_scaling.py [--sizes N...] [--shapes NAME...] [--forms FORM...]
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from functools import partial

import workloads

import memlab
from memlab.limits import MAX_NESTING

T = "memref<4xf32>"


def _step(name: str, source: str) -> str:
    return f"{name} = memref.alloc() : {T}\nmemref.copy {source}, {name} : {T} to {T}\n"


def calls(n: int) -> str:
    """A chain of private functions, each returning its argument or what the next one makes of a copy."""
    signature = f"({T}, i1) -> {T}"
    links = [
        f"func.func {'private ' * (i > 0)}@f{i}(%a: {T}, %c: i1) -> {T} {{\n%r = scf.if %c -> {T} {{\n"
        f"{_step('%b', '%a')}%x = func.call @f{i + 1}(%b, %c) : {signature}\nscf.yield %x : {T}\n"
        f"}} else {{\nscf.yield %a : {T}\n}}\nreturn %r : {T}\n}}\n"
        for i in range(n)
    ]
    return "".join(links) + f"func.func private @f{n}(%a: {T}, %c: i1) -> {T} {{\nreturn %a : {T}\n}}"


def functions(n: int) -> str:
    """Many small public functions."""
    return "".join(
        f"func.func @f{i}(%a: {T}, %c: i1) -> {T} {{\n{_step('%b', '%a')}{_step('%d', '%b')}"
        f"%r = arith.select %c, %b, %d : {T}\nreturn %r : {T}\n}}\n"
        for i in range(n)
    )


def nests(n: int) -> str:
    """Loops within loops, each carrying a buffer."""
    depth = min(n // 10, MAX_NESTING - 10)
    opening = "".join(
        f"%r{i} = scf.for %i{i} = %c0 to %n step %c1 iter_args(%a{i + 1} = %a{i}) -> {T} {{\n"
        for i in range(depth)
    )
    innermost = _step(f"%r{depth}", f"%a{depth}")
    closing = "".join(f"scf.yield %r{i + 1} : {T}\n}}\n" for i in reversed(range(depth)))
    return (
        f"func.func @f(%a0: {T}, %n: index) -> {T} {{\n%c0 = arith.constant 0 : index\n"
        f"%c1 = arith.constant 1 : index\n{opening}{innermost}{closing}return %r0 : {T}\n}}"
    )


SHAPES: dict[str, Callable[[int], str]] = {
    **{name: partial(workloads.program, name) for name in workloads.SHAPES},
    **{shape.__name__: shape for shape in (calls, functions, nests)},
}
FORMS: dict[str, Callable[[memlab.Program], memlab.Program]] = {
    "pending": lambda program: program,
    "leaking": lambda program: program,
    "owned": lambda program: program.apply("ownership-based-buffer-deallocation").result,
    "deallocated": lambda program: program.deallocate().result,
    "upstream": lambda program: program.apply("upstream:buffer-deallocation-pipeline").result,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[400, 4000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=["pending", "deallocated"])
    args = parser.parse_args()
    for shape in args.shapes:
        for form in args.forms:
            cells = []
            for size in args.sizes:
                program = FORMS[form](memlab.load(SHAPES[shape](size)))
                start = time.process_time()
                verdict = program.check(leaks_pending=form == "pending").verdict
                cells.append(f"{size:>6}: {time.process_time() - start:6.2f} s {verdict:<9}")
            print(f"{shape:<10}{form:<12}{' '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
