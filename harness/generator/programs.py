"""Puts functions together into a program, and adds the driver."""

from __future__ import annotations

import itertools
import random
import re
from collections.abc import Sequence

from harness.generator.features import DECLARATIONS, FEATURES, STATEMENTS
from harness.generator.features.calls import write_helper
from harness.generator.features.unrelated import UNRELATED
from harness.generator.function import TYPES, WHOLE, Function, Helper

Input = tuple[int, int, int]
INPUTS: list[Input] = list(itertools.product((0, 1), (0, 1), (0, 1, 2)))


def _entry_point(function: Function, name: str) -> str:
    rng = function.rng
    # An entry point returns nothing, so its stack buffers cannot outlive it.
    for _ in range(rng.randrange(2) * function.on["allocas"]):
        function.filled(function.keep("stack", f"memref.alloca() : {TYPES[WHOLE]}", WHOLE))
    function.body()
    for buffer in list(function.buffers):
        if rng.random() < 0.6 or buffer is function.buffers[-1]:
            function.show(buffer)
    for line in [*function.epilogue, "return"]:
        function.emit(line)
    return function.text(f"func.func @{name}(%p: i1, %q: i1, %n: index)")


def program(seed: int, size: int = 16, main: Sequence[Input] | None = INPUTS, **switches: bool) -> str:
    """`size` is roughly the number of statements in @tested, and `main` lists the inputs to run it on."""
    if unknown := switches.keys() - FEATURES.keys():
        raise TypeError(f"there is no feature {min(unknown)}; choose from {', '.join(FEATURES)}")
    rng, on = random.Random(seed), {**FEATURES, **switches}
    statements = [statement for statement in STATEMENTS if not statement.switch or on[statement.switch]]
    parts = [text for switch, text in DECLARATIONS.items() if on[switch]]
    helpers: list[Helper] = []
    # With `own_frees` no buffer outlives its function, so there are no helpers to return one.
    for number in range(rng.randrange(3 + size // 40) if on["calls"] and not on["own_frees"] else 0):
        function = Function(rng, on, statements, helpers[-2:], rng.randrange(1, 7))
        helper, text = write_helper(function, f"helper{number}")
        helpers.append(helper)
        parts.append(text)
    parts.append(_entry_point(Function(rng, on, statements, helpers, size), "tested"))
    for number in range(rng.choice([1, 2]) if on["entry_points"] else 0):
        parts.append(_entry_point(Function(rng, on, statements, helpers, size // 3), f"tested_{number}"))
    if on["unrelated"]:
        parts.insert(rng.randrange(len(parts) + 1), rng.choice(list(UNRELATED.values())))
    text = "".join(parts)
    return text if main is None else with_main(text, main)


def entry_points(text: str) -> list[str]:
    """The functions that take INPUTS."""
    return ["tested", *re.findall(r"func\.func @(tested_\d+)\(", text)]


def with_main(text: str, inputs: Sequence[Input] = INPUTS) -> str:
    """Add a @main that calls each entry point on these inputs. The text may be wrapped in a module."""
    lines = ["%false = arith.constant false", "%true = arith.constant true"]
    lines += [f"%c{n} = arith.constant {n} : index" for n in sorted({n for _, _, n in inputs})]
    flags = ("%false", "%true")
    lines += [
        f"func.call @{entry}({flags[p]}, {flags[q]}, %c{n}) : (i1, i1, index) -> ()"
        for entry in entry_points(text)
        for p, q, n in inputs
    ]
    main = "func.func @main() {\n" + "".join(f"  {line}\n" for line in [*lines, "return"]) + "}\n"
    is_wrapped = any(line.startswith("module") for line in text.split("\n"))
    end = text.rindex("}") if is_wrapped else len(text)
    return text[:end] + main + text[end:]
