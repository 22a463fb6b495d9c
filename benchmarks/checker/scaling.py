"""CPU seconds that `check` takes on programs of growing size, before and after deallocation.

python -m benchmarks.checker.scaling [--sizes N...] [--shapes NAME...] [--forms FORM...]
"""

from __future__ import annotations

import argparse
import random
import re
import time
from collections.abc import Callable
from functools import partial

import memlab
from harness import generator, workloads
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


def _body(rng: random.Random, k: str, carried: list[str], depth: int) -> tuple[str, list[str]]:
    """Ops that replace, keep or swap the carried buffers, and the buffers to go on with."""
    text, following = "", list(carried)
    for j, source in enumerate(carried):
        new, roll = f"%b{k}_{j}", rng.randrange(4 + (depth < 2))
        if roll == 1:
            text += f"{new} = scf.if {rng.choice(('%p', '%q'))} -> {T} {{\n{_step(f'{new}t', source)}"
            text += f"scf.yield {new}t : {T}\n}} else {{\nscf.yield {source} : {T}\n}}\n"
        elif roll == 2:
            text += f"{new}f = arith.cmpi ult, %i{k}, %m : index\n{_step(f'{new}t', '%in')}"
            text += f"{new} = arith.select {new}f, {new}t, {source} : {T}\n"
        elif roll == 4:
            inner, (new,) = _loop(rng, f"{k}_{j}", [source], depth + 1)
            text += inner
        else:
            text += _step(f"{new}t", source) + _step(new, f"{new}t") if roll else _step(new, source)
        following[j] = new
    rng.shuffle(following)
    return text, following


def _loop(rng: random.Random, k: str, initial: list[str], depth: int = 0) -> tuple[str, list[str]]:
    """An scf.for, scf.while or cf loop, and its results."""
    carried, results = ([f"%{stem}{k}_{j}" for j in range(len(initial))] for stem in "ar")
    body, following = _body(rng, k, carried, depth)
    types, limit = ", ".join([T] * len(initial)), rng.choice(("%n", "%m"))
    pairs = ", ".join(f"{a} = {b}" for a, b in zip(carried, initial))
    count = f"%j{k} = arith.addi %i{k}, %c1 : index\n%go{k} = arith.cmpi slt, %j{k}, {limit} : index\n"
    again, declared = f"{', '.join(following)}, %j{k} : {types}, index", f"{f': {T}, '.join(carried)}: {T}"
    signature = f"({types}, index) -> ({types}, index)"
    forms = [
        f"{', '.join(results)} = scf.for %i{k} = %c0 to {limit} step %c1 iter_args({pairs}) -> ({types}) {{\n"
        f"{body}scf.yield {', '.join(following)} : {types}\n}}\n",
        f"{', '.join(results)}, %e{k} = scf.while ({pairs}, %i{k} = %c0) : {signature} {{\n"
        f"{body}{count}scf.condition(%go{k}) {again}\n}} do {{\n^bb0({declared}, %i{k}: index):\n"
        f"scf.yield {', '.join(carried)}, %i{k} : {types}, index\n}}\n",
        f"cf.br ^head{k}({', '.join(initial)}, %c0 : {types}, index)\n^head{k}({declared}, %i{k}: index):\n"
        f"{body}{count}cf.cond_br %go{k}, ^head{k}({again}), ^done{k}\n^done{k}:\n",
    ]
    form = rng.randrange(2 if depth else 3)
    return forms[form], following if form == 2 else results


def varied(n: int) -> str:
    """One function with a row of loops of every form, whose bodies differ."""
    rng, text, live = random.Random(0), [], ["%in", "%in"]
    for k in range(n // 4):
        width = rng.choice((1, 1, 2))
        loop, live[:width] = _loop(rng, str(k), live[:width])
        text.append(loop)
        live.reverse()
    return (
        f"func.func @f(%in: {T}, %p: i1, %q: i1, %n: index, %m: index) {{\n%c0 = arith.constant 0 : index\n"
        f"%c1 = arith.constant 1 : index\n{''.join(text)}memref.copy {', '.join(live)} : {T} to {T}\n"
        "return\n}"
    )


def generated(n: int) -> str:
    """Random programs side by side in one module."""
    return "".join(re.sub(r"@(\w+)", rf"@\1_{i}", generator.program(i, main=None)) for i in range(n // 20))


SHAPES: dict[str, Callable[[int], str]] = {
    **{name: partial(workloads.program, name) for name in workloads.SHAPES},
    **{shape.__name__: shape for shape in (calls, functions, nests, varied, generated)},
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
