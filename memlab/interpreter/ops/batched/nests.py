"""Runs a long nest of loops on arrays, with the result that it has trip by trip.

A survey first runs the nest without data, giving each loop an axis of its own. That proves every access in
bounds and shows which loops write apart from each other. Those then run side by side and the rest in order.
A nest whose work nothing observes needs only the survey. If the survey fails, nothing has changed.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from memlab.interpreter.core.backward_slice import uses_from_outside
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadow_arrays import marked
from memlab.interpreter.numeric.array_arithmetic import blend
from memlab.interpreter.numeric.arrays import settled, vector_shape
from memlab.interpreter.ops import access
from memlab.interpreter.ops.batched.lanes import LANE_BUDGET, MASKED_OPS, charge, lane_step
from memlab.interpreter.ops.steering import chosen, spans_of, trip_count
from memlab.interpreter.ops.unset.spreading import selected
from memlab.interpreter.ops.unset.uses import check_uses, uses_of
from memlab.interpreter.records.unset import marks_of
from memlab.interpreter.records.values import (
    GUARD,
    Allocation,
    Buffer,
    Env,
    Unknown,
    element_width,
    unknown_part,
)
from memlab.ir import INDEX, Block, Op, Region, Type, Value
from memlab.semantics.dialects import choice_of, definition_of, loop_of
from memlab.semantics.flow import entry_operands

_LARGEST_INDEX_ARRAY = 1 << 23
_MOST_AXES = 24
_FEW_TRIPS = 4  # such loops often treat their last trip apart, and gain little from an axis
_MAY_TRAP = ("divs", "divu", "rems", "remu", "delinearize")


class _Irregular(Exception):
    """The nest has to run trip by trip."""


class _Reach(NamedTuple):
    """The first and last index of an access on each axis of its buffer, in every lane."""

    buffer: Buffer
    is_write: bool
    ranges: list[tuple[Any, Any]]


def run_nest(machine: Machine, op: Op, env: Env, spans: list[range], carried: list[Any]) -> list[Any] | None:
    """The loop's results after these trips, or None if they were not run."""
    outer_values = [value for _, value in uses_from_outside(op)]
    known: list[Value | Op] = [*outer_values, *(outer for outer in op.ancestors() if outer in env)]
    survey = _Survey(machine, {key: env[key] for key in known})
    try:
        width = survey.loop(op, spans, 0)
    except (_Irregular, ZeroDivisionError):
        return None
    found = [survey.env[result] for result in op.results]
    is_lacking = any(type(x) is Unknown and machine.relevance.matters(r) for r, x in zip(op.results, found))
    if not survey.is_observed and not is_lacking:
        for user, value in machine.relevance.outer_uses(op):
            if user in survey.accesses:
                machine.heap.touch(user, value, env[value], "read" if user.results else "write")
        return [old if type(new) is Unknown else new for old, new in zip(carried, found)]
    if width == 1 or any(type(value) is Unknown for value in (*carried, *map(env.get, outer_values))):
        return None
    return _Runner(machine, env, survey).loop(op, spans, 0, carried, 0, 1)


def _last_trip(value: Any, type_: Type, depth: int) -> Any:
    """A value that a loop yields, in the last lane along that loop's axis."""
    has_axis = isinstance(value, np.ndarray) and value.ndim - len(vector_shape(type_)) > depth
    if not has_axis:
        return value
    marks = marks_of(value)
    return marked(settled(value[-1], type_), None if marks is None else marks[-1])


def _axis(span: range, depth: int) -> Any:
    return np.arange(span.start, span.stop, span.step).reshape(-1, *[1] * depth)


def _controls(machine: Machine, op: Op, env: Env) -> Env:
    """The operands that steer an op, as plain numbers. They must be the same in every lane."""
    plain: Env = {}
    for operand in op.operands[: len(op.operands) - len(entry_operands(op, machine.contracts))]:
        value = env[operand]
        if type(value) is Unknown or np.min(value) != np.max(value):
            raise _Irregular
        plain[operand] = int(np.min(value))
    return plain


def _is_choice(op: Op) -> bool:
    return bool(op.regions and definition_of(op).choice)


def _ways(machine: Machine, op: Op, env: Env) -> list[tuple[Region, Any]]:
    """The regions that some lane may enter, each with the lanes that do if they differ."""
    choice = choice_of(op)
    assert choice is not None
    try:
        return [(op.regions[chosen(choice, _controls(machine, op, env))], None)]
    except _Irregular:
        if op.name != "scf.if":
            raise
    condition = env[op.operands[0]]
    taken = [np.True_] * 2 if type(condition) is Unknown else [condition, ~condition]
    return list(zip(op.regions, taken))


def _entered(env: Env, ways: list[tuple[Region, Any]]) -> Iterator[Block]:
    """Each region's block, with the other lanes switched off meanwhile."""
    outer = env.get(GUARD)
    for region, lanes in ways:
        if lanes is not None:
            env[GUARD] = np.asarray(lanes if outer is None else lanes & outer)
        yield from region.blocks
    env[GUARD] = outer


class _Survey:
    def __init__(self, machine: Machine, env: Env) -> None:
        self.machine, self.env = machine, env
        self.reaches: list[_Reach] = []
        self.accesses: set[Op] = set()
        self.parallel: dict[tuple[Op, int], bool] = {}
        self.widths: dict[tuple[Op, int], int] = {}  # the lanes that a loop and those within it can fill
        self.is_observed = False

    def loop(self, op: Op, spans: Sequence[range], depth: int, axis: int = 0) -> int:
        body = op.regions[0].blocks[0]
        if axis == len(spans):
            self.env.update(dict.fromkeys([*body.args[axis:], *op.results], Unknown(op)))
            return self.block(body, depth)
        count, first = trip_count(spans[axis]), len(self.reaches)
        is_plain = "unsignedCmp" not in op.properties and (not op.results or op.name.endswith(".for"))
        if count > _LARGEST_INDEX_ARRAY or depth >= _MOST_AXES or not is_plain:
            raise _Irregular
        if not count:
            initial = [self.env[value] for value in entry_operands(op, self.machine.contracts)]
            self.env.update(zip(op.results, initial))
            return 1
        self.env[body.args[axis]] = _axis(spans[axis], depth)
        width = self.loop(op, spans, depth + 1, axis + 1)
        for result, yielded in zip(op.results, body.ops[-1].operands):
            self.env[result] = _last_trip(self.env[yielded], result.type, depth)
        carried = body.args[len(spans) :]
        is_chained = carried and any(v in carried for inner in op.walk() for v in inner.operands)
        is_worthwhile = count > _FEW_TRIPS or not any(_is_choice(inner) for inner in op.walk())
        self.parallel[op, axis] = is_worthwhile and not is_chained and _are_apart(self.reaches[first:], depth)
        self.widths[op, axis] = width * count if self.parallel[op, axis] else width
        return self.widths[op, axis]

    def block(self, block: Block, depth: int) -> int:
        machine, env, width = self.machine, self.env, 1
        charge(machine, block.region.op, len(block.ops), 1)
        for op in block.ops[:-1]:
            if loop := loop_of(op):
                width = max(width, self.loop(op, spans_of(op, loop, _controls(machine, op, env)), depth))
            elif _is_choice(op):
                env.update(dict.fromkeys(op.results, Unknown(op)))
                ways = _ways(machine, op, env)
                for inner in _entered(env, ways):
                    width = max(width, self.block(inner, depth))
                    if len(ways) == 1:
                        env.update(zip(op.results, [env[value] for value in inner.ops[-1].operands]))
            elif (
                (env.get(GUARD) is not None and any(word in op.name for word in _MAY_TRAP))
                or (step := lane_step(machine, op)) is None
                or op.name == "cf.assert"
            ):
                raise _Irregular
            elif machine.contracts.effects(op).contract.access:
                self.access(op)
            elif all(r.type.element.is_integer for r in op.results) and self.are_small(op):
                step(env)
            else:
                env.update(dict.fromkeys(op.results, Unknown(op)))
        if any(value.type.is_buffer for value in block.ops[-1].operands):
            raise _Irregular
        return width

    def are_small(self, op: Op) -> bool:
        values = [self.env[operand] for operand in op.operands]
        if any(unknown_part(value) is not None for value in values):
            return False
        lanes = [
            v.shape[: v.ndim - len(vector_shape(o.type))]
            for o, v in zip(op.operands, values)
            if isinstance(v, np.ndarray)
        ]
        return math.prod(np.broadcast_shapes(*lanes)) <= _LARGEST_INDEX_ARRAY

    def access(self, op: Op) -> None:
        env, (value, find_indices) = self.env, access.indices_of(self.machine, op)
        buffer, is_masked = env[value], op.name in MASKED_OPS
        if type(buffer) is Unknown:  # one that the nest carries
            raise _Irregular
        allocation, is_write = buffer.allocation, not op.results
        steering = [v for v in op.operands if v is value or v.type is INDEX]
        steering += op.operands[-2:-1] if is_masked else []
        if any(unknown_part(env[v]) is not None for v in steering) or allocation.ended is not None:
            raise _Irregular
        if allocation.unknown is not None or (is_write and allocation.constant):
            raise _Irregular
        shape = vector_shape((op.results or op.operands[-1 if is_masked else 0 :])[0].type)
        lengths: list[Any] = [*[1] * len(buffer.sizes), *shape][len(shape) :]
        env.update(dict.fromkeys(op.results, Unknown(op)))
        active = np.True_ if env.get(GUARD) is None else env[GUARD]
        if is_masked and len(shape) == 1 and lengths:
            lengths[-1] = np.max(env[op.operands[-2]] * np.arange(1, shape[0] + 1), axis=-1)
            active = active & (lengths[-1] > 0)
        if not np.any(active):
            return
        ranges = [(index, index + length - 1) for index, length in zip(find_indices(env), lengths)]
        for (first, last), size in zip(ranges, buffer.sizes):
            outside = (first < 0) | (last >= size)
            if np.any(outside) and np.any(outside & active):
                raise _Irregular
        ranges = [(first, np.maximum(first, last)) for first, last in ranges]
        (low, high), width = buffer.reach(), element_width(value.type)
        if buffer.shift + low * width < 0 or buffer.shift + (high + 1) * width > allocation.bytes:
            raise _Irregular
        self.accesses.add(op)
        if self.machine.relevance.matters(op):
            self.is_observed |= is_write
            self.reaches.append(_Reach(buffer, is_write, ranges))


def _are_apart(reaches: Sequence[_Reach], depth: int) -> bool:
    """Whether no trip of the loop with this axis uses an element that another one writes."""
    written: dict[Allocation, list[_Reach]] = {r.buffer.allocation: [] for r in reaches if r.is_write}
    for reach in reaches:
        written.get(reach.buffer.allocation, []).append(reach)
    for group in written.values():
        buffer = group[0].buffer
        if any(reach.buffer is not buffer for reach in group) or not _is_one_to_one(buffer):
            return False
        if not any(
            _advances([reach.ranges[axis] for reach in group], depth) for axis in range(len(buffer.sizes))
        ):
            return False
    return True


def _is_one_to_one(buffer: Buffer) -> bool:
    covered = 1
    for stride, size in sorted(
        (abs(stride), size) for size, stride in zip(buffer.sizes, buffer.strides) if size > 1
    ):
        if stride < covered:
            return False
        covered += stride * (size - 1)
    return True


def _advances(ranges: list[tuple[Any, Any]], depth: int) -> bool:
    """Whether each trip's indices all lie below those of the next."""

    def over_inner_loops(index: Any, pick: Any) -> Any:
        index = np.asarray(index)
        return pick.reduce(index, axis=tuple(range(max(index.ndim - depth - 1, 0))))

    low = reduce(np.minimum, [over_inner_loops(low, np.minimum) for low, _ in ranges])
    high = reduce(np.maximum, [over_inner_loops(high, np.maximum) for _, high in ranges])
    low, high = np.broadcast_arrays(low, high)
    return bool(low.ndim == depth + 1 and len(low) > 1 and np.all(high[:-1] < low[1:]))


class _Runner:
    def __init__(self, machine: Machine, env: Env, survey: _Survey) -> None:
        self.machine, self.env, self.survey = machine, env, survey

    def loop(
        self, op: Op, spans: Sequence[range], axis: int, values: list[Any], depth: int, lanes: int
    ) -> list[Any]:
        env, body = self.env, op.regions[0].blocks[0]
        if axis == len(spans):
            env.update(zip(body.args[axis:], values))
            return self.block(body, depth, lanes)
        span, together = spans[axis], 1
        if span and self.survey.parallel[op, axis]:
            together = LANE_BUDGET * len(span) // (lanes * self.survey.widths[op, axis])
        for start in range(0, len(span), max(together, 1)):
            part = span[start : start + max(together, 1)]
            env[body.args[axis]] = _axis(part, depth) if len(part) > 1 else part[0]
            values = self.loop(op, spans, axis + 1, values, depth + (len(part) > 1), lanes * len(part))
            values = [_last_trip(value, result.type, depth) for result, value in zip(op.results, values)]
        return values

    def block(self, block: Block, depth: int, lanes: int) -> list[Any]:
        machine, env = self.machine, self.env
        charge(machine, block.region.op, len(block.ops), lanes)
        for op in block.ops[:-1]:
            if op.regions and machine.has_unset_values:
                check_uses(machine, op, uses_of(machine, op), env)
            if loop := loop_of(op):
                spans = spans_of(op, loop, _controls(machine, op, env))
                values = [env[value] for value in entry_operands(op, machine.contracts)]
                env.update(zip(op.results, self.loop(op, spans, 0, values, depth, lanes)))
            elif _is_choice(op):
                ways = _ways(machine, op, env)
                outcomes = [self.block(inner, depth, lanes) for inner in _entered(env, ways)]
                for position, result in enumerate(op.results):
                    first, last = outcomes[0][position], outcomes[-1][position]
                    env[result] = first if len(ways) == 1 else blend(ways[0][1], first, last, result.type)
                    if len(ways) > 1 and machine.has_unset_values:
                        marks = selected(ways[0][1], first, last, len(vector_shape(result.type)))
                        env[result] = marked(env[result], marks)
            elif op.results or machine.relevance.matters(op):
                step = lane_step(machine, op)
                assert step is not None
                step(env)
        return [env[value] for value in block.ops[-1].operands]
