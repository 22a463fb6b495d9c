"""The arithmetic table on NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from memlab.interpreter.numeric.arithmetic import Numbers, function_of
from memlab.interpreter.numeric.arrays import (
    Array,
    as_array,
    dtype_of,
    float_function,
    scalar_of,
    settled,
    vector_shape,
)
from memlab.interpreter.records.values import Env, Step
from memlab.ir import Op, Type


class ArrayNumbers(Numbers):
    """The same primitives for arrays. Integers are worked on as 64 bits wide."""

    def widen(self, x: Any) -> Array:
        array = as_array(x, self.type)
        return array.astype(np.int64, copy=False) if self.type.is_integer else array

    def u(self, x: Any) -> Any:
        return np.asarray(x).astype(np.uint64) & np.uint64((1 << self.bits) - 1)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        return np.where(condition, a, b)

    def divisor(self, x: Any) -> Any:
        if not np.all(x):
            raise ZeroDivisionError
        return x

    def whole(self, x: Any) -> Any:
        wide = np.asarray(x, np.float64)
        return np.where(wide >= 2.0**63, wide - 2.0**64, wide).astype(np.int64)

    def each(self, function: Callable[..., Any], *xs: Any) -> Any:
        return np.asarray(np.frompyfunc(function, len(xs), 1)(*xs))

    def call(self, name: str, *xs: Any) -> Any:
        return float_function(name, self.type, *xs)


array_numbers = cache(ArrayNumbers)


def apply(function: Callable[..., Any], element: Type, *xs: Any) -> Array:
    """A function of the arithmetic table on arrays whose elements, like the result's, have this type."""
    kit = array_numbers(element)
    with np.errstate(all="ignore"):
        return as_array(function(kit, *map(kit.widen, xs)), element)


def elementwise(op: Op) -> Step:
    function = function_of(op)
    inputs = [(operand, array_numbers(scalar_of(operand.type))) for operand in op.operands]
    for value in (*op.operands, *op.results):
        dtype_of(scalar_of(value.type))

    def step(env: Env) -> None:
        with np.errstate(all="ignore"):
            outcome = function(inputs[0][1], *[kit.widen(env[operand]) for operand, kit in inputs])
        for result, array in zip(op.results, outcome if len(op.results) > 1 else [outcome]):
            env[result] = settled(array, result.type)

    return step


def blend(condition: Any, if_true: Any, if_false: Any, type_: Type, is_elementwise: bool = False) -> Any:
    spread = (..., *[None] * (0 if is_elementwise else len(vector_shape(type_))))
    choices = (as_array(value, scalar_of(type_)) for value in (if_true, if_false))
    return settled(np.where(np.asarray(condition)[spread], *choices), type_)


def select(op: Op) -> Step:
    result, is_elementwise = op.results[0], op.operands[0].type.is_shaped

    def step(env: Env) -> None:
        condition, if_true, if_false = (env[operand] for operand in op.operands)
        env[result] = blend(condition, if_true, if_false, result.type, is_elementwise)

    return step
