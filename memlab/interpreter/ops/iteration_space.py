"""The loops that a linalg op stands for, and which elements of its operands they reach."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.ops.access import check_whole
from memlab.interpreter.records.values import Buffer, Env, Unknown, has_descriptor, unknown_part
from memlab.ir import Op
from memlab.ir.affine import OPERATORS, Expression, evaluate, linear_form
from memlab.semantics.dialects.linalg import Map, indexing_maps

_MOST_POINTS = 1 << 25


class Space(NamedTuple):
    extents: list[int]
    maps: list[Map]  # one for each operand


class Operands(NamedTuple):
    """What an op works on. In place of each tensor that it writes, `held` has the result."""

    held: list[Any]
    reads: Sequence[int]
    writes: Sequence[int]


def check_operands(machine: Machine, op: Op, env: Env) -> Space | None:
    """Check that the loops stay within every operand, and every operand within its allocation."""
    buffers = [(i, value, env[value]) for i, value in enumerate(op.operands) if has_descriptor(value)]
    maps = indexing_maps(op)
    are_known = all(unknown_part(buffer) is None for *_, buffer in buffers)
    if op.name == "linalg.softmax" and are_known:
        source, target = (env[value] for value in op.operands)
        if list(source.sizes) != list(target.sizes):
            problem = f"{op.name} writes sizes {list(source.sizes)} into sizes {list(target.sizes)}"
            machine.heap.out_of_bounds(problem, op, target)
    if maps is None or not are_known:
        for _, value, buffer in buffers:
            check_whole(machine, op, value, buffer)
        return None
    # As in MLIR's lowering, the first operand that shows a loop by itself gives its extent.
    found: dict[int, int] = {}
    for position, _, buffer in buffers:
        for expression, size in zip(maps[position], buffer.sizes):
            if not isinstance(expression, int) and expression[0] == "input":
                found.setdefault(expression[1], size)
    space = Space([max(found.get(axis, 1), 0) for axis in range(max(found, default=-1) + 1)], maps)
    if 0 in space.extents:
        return space
    for position, value, buffer in buffers:
        sizes = []
        for axis, (expression, size) in enumerate(zip(maps[position], buffer.sizes)):
            if (ends := _ends(expression, tuple(space.extents))) is None:
                machine.assumptions[f"{op.name}, which is too large to check, stays within {value!r}"] = None
            lowest, highest = ends or (0, size - 1)
            if lowest < 0 or highest >= size:
                index = lowest if lowest < 0 else highest
                problem = f"{op.name} reaches index {index} on axis {axis} of {value!r}, whose size is {size}"
                machine.heap.out_of_bounds(problem, op, buffer)
            sizes.append(highest + 1)
        reached = Buffer(buffer.allocation, buffer.shift, buffer.offset, sizes, buffer.strides, buffer.name)
        check_whole(machine, op, value, reached)
    return space


@lru_cache(maxsize=1 << 10)
def _ends(expression: Expression, extents: tuple[int, ...]) -> tuple[int, int] | None:
    """The lowest and the highest index. One with a division is tried on every point, or gives None."""
    if form := linear_form(expression, len(extents)):
        moves = [factor * (extent - 1) for factor, extent in zip(form, extents)]
        return form[-1] + sum(min(0, m) for m in moves), form[-1] + sum(max(0, m) for m in moves)
    unions = dict.fromkeys(OPERATORS, lambda *sides: set().union(*(s for s in sides if type(s) is set)))
    used = evaluate(expression, [{axis} for axis in range(len(extents))], unions)
    box = [extent if axis in used else 1 for axis, extent in enumerate(extents)]
    if math.prod(box) > _MOST_POINTS:
        return None
    import numpy as np

    indices = np.asarray(evaluate(expression, np.indices(box, np.int64, sparse=True)))
    return int(indices.min()), int(indices.max())


def skipped_body(machine: Machine, op: Op) -> Callable[[Env, Space | None], None]:
    """Runs the body of an op that is not computed once, if it uses buffers that are not its operands."""
    uses_buffers = bool(op.regions and machine.relevance.outer_uses(op))

    def run(env: Env, space: Space | None) -> None:
        if uses_buffers and not (space and 0 in space.extents):
            env.update(dict.fromkeys(op.regions[0].blocks[0].args, Unknown(op)))
            env[op] = defaultdict(lambda: Unknown(op))
            machine.run_region(op.regions[0], env)

    return run
