"""Structured control flow that carries buffers."""

from __future__ import annotations

from collections.abc import Sequence

from harness.generator.function import (
    Function,
    Statement,
    declared,
    names,
    typed,
    types,
)


def regions(f: Function, head: str, openers: Sequence[str], branches: bool = False) -> None:
    kinds = f.kinds()
    results = f.named("r", kinds)
    f.emit(f"{names(results)} = {head} -> " + (types(kinds) if "switch" in head else f"({types(kinds)})"))
    for opener in openers:
        f.emit(opener + "{")
        with f.scope(branches=branches):
            f.emit(f"scf.yield {typed(f.picks(kinds))}")
        f.emit("}")
    f.buffers += results


def loop(f: Function, dialect: str) -> None:
    kinds, index = f.kinds(), f.fresh("i")
    initial, carried, results = f.picks(kinds), f.named("it", kinds), f.named("r", kinds)
    bounds = f"%c0 to {f.trips()} step %c1" if dialect == "scf" else f"0 to {f.trips()}"
    pairs = ", ".join(f"{inner.name} = {outer.name}" for inner, outer in zip(carried, initial))
    f.emit(f"{names(results)} = {dialect}.for {index} = {bounds} iter_args({pairs}) -> ({types(kinds)}) {{")
    with f.scope(carried, index):
        f.emit(f"{dialect}.yield {typed(f.next_trip(carried))}")
    f.emit("}")
    f.buffers += results


def while_loop(f: Function) -> None:
    kinds, (before, after, count) = f.kinds(), (f.fresh("i") for _ in range(3))
    initial, tested = f.picks(kinds), f.named("it", kinds)
    carried, results = f.named("it", kinds), f.named("r", kinds)
    pairs = ", ".join(f"{inner.name} = {outer.name}" for inner, outer in zip(tested, initial))
    state = f"({types(kinds)}, index)"
    f.emit(f"{names(results)}, {count} = scf.while ({pairs}, {before} = %c0) : {state} -> {state} {{")
    with f.scope(tested, before):
        more = f.define("f", f"arith.cmpi slt, {before}, {f.trips()} : index")
        passed = tested if f.rng.random() < 0.6 else f.next_trip(tested)
        f.emit(f"scf.condition({more}) {typed(passed, before)}")
    f.emit("} do {")
    f.emit(f"^bb0({declared(carried)}, {after}: index):")
    with f.scope(carried, after):
        following = f.define("i", f"arith.addi {after}, %c1 : index")
        f.emit(f"scf.yield {typed(f.next_trip(carried), following)}")
    f.emit("}")
    f.buffers += results


def index_switch(f: Function) -> None:
    regions(f, f"scf.index_switch {f.index}", ["case 0 ", "case 1 ", "default "])


STATEMENTS = [
    Statement("ifs", 2, lambda f: regions(f, f"scf.if {f.flag()}", ["", "else "]), Function.nests),
    Statement("index_switches", 0.5, index_switch, Function.nests),
    Statement("execute_regions", 0.5, lambda f: regions(f, "scf.execute_region", [""], True), Function.nests),
    Statement("fors", 2, lambda f: loop(f, "scf"), Function.nests),
    Statement("affine_loops", 0.6, lambda f: loop(f, "affine"), Function.nests),
    Statement("whiles", 0.8, while_loop, Function.nests),
]
