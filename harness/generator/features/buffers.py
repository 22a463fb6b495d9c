"""Allocating, reading, writing and choosing buffers."""

from __future__ import annotations

from harness.generator.function import (
    FROZEN,
    TYPES,
    WHOLE,
    WINDOW,
    Function,
    Statement,
    names,
    typed,
)


def select(f: Function) -> None:
    kind = f.kind()
    f.keep("s", f"arith.select {f.flag()}, {names(f.picks([kind, kind]))} : {TYPES[kind]}", kind)


def write(f: Function) -> None:
    target = f.pick(WINDOW if f.on["subviews"] and f.rng.random() < 0.25 else WHOLE)
    loaded = f.define("x", f"memref.load {f.element(f.pick(f.kind()))}")
    total = f.define("x", f"arith.addi {loaded}, {f.number()} : i32")
    f.emit(f"memref.store {total}, {f.element(target)}")


def derive(f: Function) -> None:
    """A new buffer computed from others, as bufferization makes them."""
    left, right = f.picks([WHOLE, f.rng.choice([WHOLE, FROZEN])])
    out = f.unfilled(WHOLE)
    if f.on["linalg"] and f.rng.random() < 0.6:
        f.emit(f"linalg.add ins({typed([left, right])}) outs({typed([out])})")
    else:
        f.emit(f"memref.copy {right.name}, {out.name} : {right.type} to {out.type}")


STATEMENTS = [
    Statement(None, 2, Function.allocate),
    Statement(None, 3, write),
    Statement(None, 1.5, derive),
    Statement(None, 1.5, Function.show),
    Statement("selects", 1.5, select),
    Statement("subviews", 1, Function.window),
]
