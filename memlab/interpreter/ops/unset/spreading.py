"""Which results of an op are unset, given which of its operands are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from memlab.interpreter.core.shadow_arrays import all_marks, marked
from memlab.interpreter.numeric.arithmetic import is_elementwise
from memlab.interpreter.numeric.arrays import Array, as_array, scalar_of, settled, vector_shape
from memlab.interpreter.records.unset import SET, marked_number, marks_of
from memlab.interpreter.records.values import GUARD, Env, Step, Unknown
from memlab.ir import I1, Op, Type, Value

_CANCELLING = ("arith.subi", "arith.xori", "index.sub", "index.xor")  # when both operands are one value
_ZEROING = ("arith.muli", "arith.andi", "index.mul", "index.and")
_ORS = ("arith.ori", "index.or")


def least_active(marks: Any, value: Value, mask: Value | None, env: Env) -> int:
    """The least mark among the lanes that are switched on."""
    active = np.True_ if mask is None else np.asarray(env[mask])
    if (guard := env.get(GUARD)) is not None:
        active = active & guard[(..., *[None] * len(vector_shape(value.type)))]
    return int(np.min(np.where(active, marks, SET)))


def combined(name: str, type_: Type, operands: Sequence[Any]) -> Any:
    """The marks of an elementwise op's result. A set operand may decide it whatever the other one holds.

    Marks do not tell bits apart. So that packing fields into a fresh integer is no fault, an `or` of
    several bits counts as set if either operand is.
    """
    if name not in (*_ZEROING, *_ORS) and not any(isinstance(value, np.ndarray) for value in operands):
        return min(marks_of(value) or SET for value in operands)
    marks = reduce(np.minimum, map(all_marks, operands))
    for value in operands if name in (*_ZEROING, *_ORS) else ():
        array = np.asarray(value)
        decides = array == 0 if name in _ZEROING else array != 0 if scalar_of(type_) is I1 else True
        marks = np.where(decides & (all_marks(value) == SET), np.uint8(SET), marks)
    return marks


def selected(condition: Any, if_true: Any, if_false: Any, extra_axes: int) -> Array:
    """The marks of a choice between two values, which have `extra_axes` more than the condition."""
    spread = (..., *[None] * extra_axes)
    chosen = np.where(np.asarray(condition, bool)[spread], all_marks(if_true), all_marks(if_false))
    return np.minimum(chosen, all_marks(condition)[spread])


def run_marked(op: Op, step: Step, env: Env) -> None:
    """Run an op on numbers or arrays of which some are unset, and mark its results."""
    operands = [env[value] for value in op.operands]
    step(env)
    if any(type(env[value]) is Unknown for value in (*op.operands, *op.results)):
        return
    if op.dialect == "vector" and not is_elementwise(op):
        _mark_by_trying(op, step, env)
        return
    if op.name == "arith.select":
        extra_axes = 0 if op.operands[0].type.is_shaped else len(vector_shape(op.results[0].type))
        marks = selected(operands[0], operands[1], operands[2], extra_axes)
    elif op.name in _CANCELLING and op.operands[0] is op.operands[1]:
        return
    else:
        marks = combined(op.name, op.results[0].type, operands)
    for result in op.results:
        is_number = isinstance(marks, int) and marks != SET and not isinstance(env[result], np.ndarray)
        env[result] = marked_number(env[result], marks) if is_number else marked(env[result], marks)


def _extremes(element: Type) -> tuple[Any, ...]:
    if not element.is_integer:
        return (0.0, np.nan, np.inf, -np.inf)
    top = 1 << (element.integer_bits - 1)
    return (0, 1, top - 1, -top)


def _mark_by_trying(op: Op, step: Step, env: Env) -> None:
    """A lane of a shuffle, reduction or product is unset if other numbers in the unset lanes change it."""
    if op.name == "vector.bitcast" and (op.results[0].type.element.bits or 0) > (
        op.operands[0].type.element.bits or 0
    ):
        return  # a lane that is put together from several may be set in part
    positions = (
        op.operands[1 + (op.name == "vector.insert") :]
        if op.name in ("vector.extract", "vector.insert")
        else ()
    )
    unset = {v: env[v] for v in op.operands if marks_of(env[v]) is not None and v not in positions}
    found = {result: env[result] for result in op.results}
    marks: dict[Value, Any] = dict.fromkeys(op.results, np.uint8(SET))
    for mark in {int(mark) for value in unset.values() for mark in np.unique(all_marks(value))} - {SET}:
        for attempt in range(len(_extremes(I1))):
            for name, value in unset.items():
                element = scalar_of(name.type)
                other = as_array(_extremes(element)[attempt], element)
                env[name] = settled(
                    np.where(all_marks(value) == mark, other, as_array(value, element)), name.type
                )
            step(env)
            for result, first in found.items():
                a, b = np.asarray(first), np.asarray(env[result])
                marks[result] = np.where((a != b) & ((a == a) | (b == b)), np.uint8(mark), marks[result])
    env.update(unset.items())
    env.update((result, marked(value, marks[result])) for result, value in found.items())
