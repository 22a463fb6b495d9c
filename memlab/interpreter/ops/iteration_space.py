"""The loops that a linalg op stands for, and which elements of its operands they reach."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.ops.access import check_whole
from memlab.interpreter.records.values import Buffer, Env, Unknown, has_descriptor, unknown_part
from memlab.ir import Op
from memlab.semantics.dialects.linalg import Map, indexing_maps

if TYPE_CHECKING:
    from memlab.ir.affine import Expression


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
    if maps is None or any(unknown_part(buffer) is not None for *_, buffer in buffers):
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
        sizes = [_highest(expression, space.extents) + 1 for expression in maps[position]]
        reached = Buffer(buffer.allocation, buffer.shift, buffer.offset, sizes, buffer.strides, buffer.name)
        for axis, (needed, size) in enumerate(zip(reached.sizes, buffer.sizes)):
            if needed > size:
                problem = (
                    f"{op.name} reaches index {needed - 1} on axis {axis} of {value!r}, whose size is {size}"
                )
                machine.heap.out_of_bounds(problem, op, buffer)
        check_whole(machine, op, value, reached)
    return space


def _highest(expression: Expression, extents: list[int]) -> int:
    if isinstance(expression, int):
        return expression
    if expression[0] == "input":
        return int(extents[expression[1]] - 1)
    from memlab.ir.affine import evaluate, linear_form

    if form := linear_form(expression, len(extents)):
        return form[-1] + sum(max(0, factor * (extent - 1)) for factor, extent in zip(form, extents))
    return int(evaluate(expression, [extent - 1 for extent in extents]))


def skipped_body(machine: Machine, op: Op) -> Callable[[Env, Space | None], None]:
    """Runs the body of an op that is not computed once, if it uses buffers that are not its operands."""
    uses_buffers = bool(op.regions and machine.relevance.outer_uses(op))

    def run(env: Env, space: Space | None) -> None:
        if uses_buffers and not (space and 0 in space.extents):
            env.update(dict.fromkeys(op.regions[0].blocks[0].args, Unknown(op)))
            env[op] = defaultdict(lambda: Unknown(op))
            machine.run_region(op.regions[0], env)

    return run
