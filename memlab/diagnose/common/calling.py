"""Calls a function with the same values at every stage: as tensors, as memrefs, or as descriptors' fields."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from memlab.interpreter.numeric.layout import mismatch
from memlab.ir import I1, INDEX, Op, Type
from memlab.ir.symbols import signature
from memlab.ir.types import TypeKind
from memlab.semantics.geometry import row_major

_DYNAMIC_SIZE = 4
_MOST_ELEMENTS = 1 << 20
_DTYPES = {INDEX: "int64", I1: "bool"} | {Type(f"i{bits}"): f"int{bits}" for bits in (8, 16, 32, 64)}
_DTYPES |= {Type(f"f{bits}"): f"float{bits}" for bits in (16, 32, 64)}


def parameter_types(function: Op) -> tuple[Type, ...]:
    return tuple(parameter.type for parameter in function.regions[0].blocks[0].args)


def unlowered_results(function: Op) -> tuple[Type, ...] | None:
    """The types of the results. None if lowering has left no trace of what their buffers hold."""
    results = signature(function)[1]
    is_lowered = any(type_.kind in (TypeKind.POINTER, TypeKind.AGGREGATE) for type_ in results)
    return None if is_lowered else results


def _is_array(type_: Type) -> bool:
    return (type_.is_tensor or type_.is_memref) and type_.shaped.shape is not None


def _has_contents(type_: Type) -> bool:
    """Whether an argument of this type is given an array, and not left to the default."""
    return _is_array(type_) and type_.shaped.element in _DTYPES and math.prod(_sizes(type_)) <= _MOST_ELEMENTS


def _sizes(type_: Type) -> list[int]:
    return [_DYNAMIC_SIZE if size is None else size for size in type_.shaped.shape or ()]


def _descriptor_fields(type_: Type) -> int:
    """Two pointers, an offset, and a size and a stride for each axis."""
    return 3 + 2 * len(_sizes(type_))


def argument(type_: Type, seed: int, position: int) -> Any:
    """Small whole numbers, which index any dynamic axis and add up exactly. None asks for the default."""
    if type_ is I1:
        return seed % 2 == 1
    if not (type_.is_memref or type_.is_tensor):
        return None if type_.bits is None else seed % (1 << min(type_.bits, 2))
    if not _has_contents(type_):
        return None
    import numpy as np

    name, shape = _DTYPES[type_.shaped.element], _sizes(type_)
    if mismatch(type_, shape, row_major(shape), 0):
        return None
    numbers = np.arange(math.prod(shape)) * (seed + 1) + seed + position
    return ((numbers + numbers // 5) % (2 if name == "bool" else 4)).astype(name).reshape(shape)


def parameter_counts(types: Sequence[Type], parameters: Sequence[Type]) -> list[int] | None:
    """How many of the parameters stand for each of these types. None if they stand for other types."""
    for has_bare_pointers in (False, True):
        counts, position = [], 0
        for type_ in types:
            counts.append(_parameter_count(type_, parameters, position, has_bare_pointers))
            position += counts[-1]
        if all(counts) and position == len(parameters):
            return counts
    return None


def _parameter_count(type_: Type, parameters: Sequence[Type], position: int, is_bare: bool) -> int:
    if position >= len(parameters):
        return 0
    first = parameters[position]
    if first is type_ or (type_ is INDEX and first.is_integer and first.bits == 64):
        return 1
    if _is_array(type_) and _is_array(first):
        return int((first.shaped.element, first.shaped.shape) == (type_.shaped.element, type_.shaped.shape))
    if not (first.is_resource and _has_contents(type_)) or argument(type_, 0, 0) is None:
        return 0
    if is_bare:
        return 1
    count = _descriptor_fields(type_)
    fields = parameters[position + 1 : position + count]
    is_whole = len(fields) == count - 1 and fields[0].is_resource and all(t.is_integer for t in fields[1:])
    return count if is_whole else 0


def as_passed(values: Sequence[Any], counts: Sequence[int], parameters: Sequence[Type]) -> list[Any]:
    """The arguments for parameters of which `counts` stand for each value. Arrays are not copied."""
    passed: list[Any] = []
    for value, count in zip(values, counts):
        if value is None or not parameters[len(passed)].is_resource:
            passed.append(value)
        else:
            pointer = value.reshape(-1).view("int8")
            passed += [pointer, pointer, 0, *value.shape, *row_major(value.shape)][:count]
    return passed


def as_returned(results: Sequence[Any], types: Sequence[Type]) -> list[Any] | None:
    """Results of these types from the fields that lowering has made of them. None if they are not such."""
    counts = [_descriptor_fields(type_) if _is_array(type_) else 1 for type_ in types]
    if len(results) != sum(counts) or len(results) == len(types):
        return None
    values, position = [], 0
    for type_, count in zip(types, counts):
        fields, position = results[position : position + count], position + count
        values.append(_described_array(type_, fields) if _is_array(type_) else fields[0])
    return values


def _described_array(type_: Type, fields: Sequence[Any]) -> Any:
    """None if the descriptor does not describe memory that can be read."""
    import numpy as np

    _, memory, offset, *axes = fields
    if type_.shaped.element not in _DTYPES or not isinstance(memory, np.ndarray):
        return None
    dtype, rank = np.dtype(_DTYPES[type_.shaped.element]), len(axes) // 2
    try:
        strides = [stride * dtype.itemsize for stride in axes[rank:]]
        return np.ndarray(axes[:rank], dtype, memory, offset * dtype.itemsize, strides)
    except (TypeError, ValueError, OverflowError):
        return None
