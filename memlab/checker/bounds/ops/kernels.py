"""The ids and sizes of a GPU kernel's threads, from its launch."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from memlab.checker.bounds.ops.accesses import counters
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import Term, symbol
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.ir import Op, Value

_LARGEST_GRID = (1 << 32) - 1
_IDS = [f"{kind} {axis}" for kind in ("block_id", "thread_id") for axis in "xyz"]
_SIZES = [f"{kind} {axis}" for kind in ("grid_dim", "block_dim") for axis in "xyz"]


def launched(facts: ModuleFacts, op: Op) -> Op | None:
    """The kernel that an op launches, if its body is in the module."""
    kernel = facts.symbols.lookup(op, op.attr("kernel") or "") if op.name == "gpu.launch_func" else None
    return kernel if kernel in facts.ops else None


def _enter(state: State, sizes: Sequence[Term]) -> list[Term]:
    numbers = [*counters(state, sizes), *sizes]
    state.grid = {**state.grid, **dict(zip(_IDS + _SIZES, numbers))}
    return numbers


def enter_launch(state: State, op: Op) -> Sequence[Value]:
    """Goes on as any one thread, and gives the kernel's operands."""
    groups = op.segments()
    numbers = _enter(state, [state.signed(group[0]) for group in groups[1:7]])
    if op.regions:
        state.bind(op.regions[0].blocks[0].args, numbers)
    return () if op.regions else groups[11]


def states_its_grid(function: Op) -> bool:
    """Then it is in bounds by itself only for that grid, which a launch need not keep to."""
    return function.name == "gpu.func" and "known_" in function.properties + function.attributes


def enter_unlaunched(state: State, function: Op) -> None:
    if function.name == "gpu.func":
        known = [
            function.integers(f"known_{kind}_size") or function.integers(f"gpu.known_{kind}_size") or [0] * 3
            for kind in ("grid", "block")
        ]
        _enter(state, [size or symbol(1, _LARGEST_GRID) for sizes in known for size in sizes])


def _query(state: State, op: Op) -> None:
    kind, grid = op.name.removeprefix("gpu."), state.grid
    axis = re.findall(r"\b[xyz]\b", op.attr("dimension") or "x")[-1]
    if f"block_id {axis}" not in grid:
        state.set(op.results[0], symbol(int(kind.endswith("dim")), _LARGEST_GRID))
    elif kind == "global_id":
        state.set(
            op.results[0], grid[f"block_id {axis}"] * grid[f"block_dim {axis}"] + grid[f"thread_id {axis}"]
        )
    else:
        state.set(op.results[0], grid[f"{kind} {axis}"])


HANDLERS: dict[str, Callable[[State, Op], None]] = {
    f"gpu.{name}": _query for name in ("block_id", "thread_id", "grid_dim", "block_dim", "global_id")
}
