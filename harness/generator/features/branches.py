"""Branches between blocks that carry buffers."""

from __future__ import annotations

from harness.generator.function import (
    Function,
    Statement,
    declared,
    typed,
)


def _label(f: Function, stem: str) -> str:
    return "^" + f.fresh(stem)[1:]


def branch(f: Function, ways: int) -> None:
    """Each way goes straight to the join or through a block of its own, which may take buffers."""
    kinds, join = f.kinds(), _label(f, "join")
    arms = [(_label(f, "way"), f.kinds() if f.rng.random() < 0.4 else []) for _ in range(ways)]
    if f.rng.random() < 0.3:
        arms[f.rng.randrange(ways)] = (join, kinds)
    targets = [label + (f"({typed(f.picks(takes))})" if takes else "") for label, takes in arms]
    if ways == 2:
        f.emit(f"cf.cond_br {f.flag()}, {targets[0]}, {targets[1]}")
    else:
        flag = f.define("x", f"arith.index_cast {f.rng.choice(f.indices)} : index to i32")
        f.emit(f"cf.switch {flag} : i32, [default: {targets[0]}, 0: {targets[1]}, 1: {targets[2]}]")
    for label, takes in arms:
        if label != join:
            arguments = f.named("b", takes)
            f.emit(f"{label}({declared(arguments)}):" if takes else f"{label}:")
            with f.scope(arguments, indent=0, branches=True):
                f.emit(f"cf.br {join}({typed(f.picks(kinds))})")
    joined = f.named("b", kinds)
    f.emit(f"{join}({declared(joined)}):")
    f.buffers += joined


def cf_loop(f: Function) -> None:
    kinds, index, (head, body, done) = (
        f.kinds(),
        f.fresh("i"),
        [_label(f, stem) for stem in ("head", "body", "done")],
    )
    f.emit(f"cf.br {head}({typed(f.picks(kinds), '%c0')})")
    carried = f.named("it", kinds)
    f.emit(f"{head}({declared(carried)}, {index}: index):")
    f.buffers += carried
    more = f.define("f", f"arith.cmpi slt, {index}, {f.trips()} : index")
    f.emit(f"cf.cond_br {more}, {body}, {done}")
    f.emit(f"{body}:")
    with f.scope(index=index, indent=0, branches=True):
        following = f.define("i", f"arith.addi {index}, %c1 : index")
        again = f"{head}({typed(f.next_trip(carried), following)})"
        f.emit(f"cf.cond_br {f.flag()}, {again}, {done}" if f.rng.random() < 0.3 else f"cf.br {again}")
    f.emit(f"{done}:")


STATEMENTS = [
    Statement("cf_diamonds", 1.5, lambda f: branch(f, 2), Function.jumps),
    Statement("cf_switches", 0.5, lambda f: branch(f, 3), Function.jumps),
    Statement("cf_loops", 1, cf_loop, Function.jumps),
]
