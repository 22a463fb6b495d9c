"""Helper functions that take and return buffers, and calls of them."""

from __future__ import annotations

from harness.generator.features.buffers import derive
from harness.generator.function import (
    FROZEN,
    WHOLE,
    Function,
    Helper,
    Statement,
    declared,
    names,
    typed,
    types,
)


def call(f: Function) -> None:
    helper = f.rng.choice(f.helpers)
    arguments = [*(b.name for b in f.picks(helper.takes)), f.flag(), f.flag(), f.trips()]
    results = f.named("r", helper.gives)
    signature = f"({types(helper.takes)}, i1, i1, index) -> ({types(helper.gives)})"
    f.emit(f"{names(results)} = func.call @{helper.name}({', '.join(arguments)}) : {signature}")
    f.buffers += results


def write_helper(function: Function, name: str) -> tuple[Helper, str]:
    rng, on = function.rng, function.on
    takes = function.kinds()
    shares = rng.random() < 0.6
    gives = (
        function.kinds()
        if on["observable_clones"]
        else [FROZEN] * rng.choice([1, 1, 2])
        if shares
        else [WHOLE]
    )
    takes += [FROZEN] * (FROZEN in gives)
    function.buffers = parameters = function.named("in", takes)
    signature = f"({declared(parameters)}, %p: i1, %q: i1, %n: index) -> ({types(gives)})"
    function.body()
    if shares or on["observable_clones"]:
        results = function.picks(gives)
    else:
        derive(function)
        results = function.buffers[-1:]
    function.emit(f"return {typed(results)}")
    visibility = "" if on["public_calls"] and rng.random() < 0.4 else "private "
    return Helper(name, takes, gives), function.text(f"func.func {visibility}@{name}{signature}")


STATEMENTS = [Statement("calls", 1.5, call, lambda f: bool(f.helpers))]
