"""New buffers: the layout that a type calls for, and an allocation that fits it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from memlab.interpreter.core.heap import Heap
from memlab.interpreter.records.values import Buffer, Stop, element_width
from memlab.ir import Op, Type, Value
from memlab.semantics.geometry import row_major


def natural_layout(type_: Type, sizes: Sequence[int]) -> tuple[list[int], int]:
    """The densest strides and offset that a type allows for these sizes."""
    form = type_.shaped.strided if type_.shaped.layout else None
    if form is None or len(form[0]) != len(sizes):
        return list(row_major(sizes)), 0
    span = 1 + sum((size - 1) * abs(stride) for size, stride in zip(sizes, form[0]) if stride and size)
    strides = []
    for size, stride in zip(reversed(sizes), reversed(form[0])):
        strides.append(span if stride is None else stride)
        span *= max(size, 1) if stride is None else 1
    return strides[::-1], form[1] or 0


def new_buffer(
    heap: Heap,
    op: Op,
    value: Value,
    allocator: str,
    sizes: Sequence[int],
    type_: Type | None = None,
    layout: tuple[Sequence[int], int] | None = None,
) -> Buffer:
    """A fresh allocation just large enough for a buffer of `type_`, which defaults to that of `value`."""
    type_ = type_ or value.type
    if any(size < 0 for size in sizes):
        raise Stop(f"{op.name} asks for a buffer of negative size: {'x'.join(map(str, sizes))}", op)
    strides, offset = layout or natural_layout(type_, sizes)
    spans = [(size - 1) * stride for size, stride in zip(sizes, strides)]
    below = max(0, -offset - sum(span for span in spans if span < 0))
    count = below + offset + sum(span for span in spans if span > 0) + 1 if math.prod(sizes) else 0
    width = element_width(type_)
    buffer = heap.allocate(op, value, allocator, count * width, sizes, strides)
    buffer.offset, buffer.shift = offset, below * width
    return buffer


def sizes_from(type_: Type, dynamic: Sequence[int]) -> list[int]:
    """The type's sizes, with these for the dynamic ones, and 1 if they run out."""
    rest = iter(dynamic)
    return [next(rest, 1) if size is None else size for size in type_.shaped.shape or ()]
