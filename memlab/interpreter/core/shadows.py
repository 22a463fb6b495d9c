"""Keeps the marks of unset memory. An allocation has a `Shadow` only until all of it has been set."""

from __future__ import annotations

import math
from typing import Any

from memlab.interpreter.core.heap import Heap, zeros
from memlab.interpreter.records import faults
from memlab.interpreter.records.faults import Link
from memlab.interpreter.records.unset import NEVER_WRITTEN, SET, UNNAMED, Origin, Shadow
from memlab.interpreter.records.values import TENSOR, Allocation, Buffer, Stop
from memlab.ir import Op, Value

PRINTS, BRANCHES, INDEXES = "prints", "branches on", "takes an index or size from"
_REVIEWS = 8  # a shadow is looked through at most this often while as many bytes as it has are set


def leave_unset(heap: Heap, allocation: Allocation) -> None:
    """Note that nothing has set a new allocation."""
    if heap.is_full_run and allocation.bytes:
        allocation.unset = Shadow(Origin(allocation.op, allocation.value))


def number_of(heap: Heap, origin: Origin) -> int:
    return heap.origins.setdefault(origin, min(len(heap.origins) + 1, UNNAMED))


def origin_of(heap: Heap, mark: int) -> Origin | None:
    return None if mark == UNNAMED else next(o for o, number in heap.origins.items() if number == mark)


def shadow_of(allocation: Allocation) -> Shadow:
    """The allocation's shadow, with a mark for each byte."""
    if allocation.unset is None:
        origin = Origin(allocation.op, allocation.value)
        allocation.unset = Shadow(origin, bytearray([SET]) * allocation.bytes)
    elif allocation.unset.marks is None:
        allocation.unset.marks, allocation.unset.until_review = zeros(allocation.bytes), allocation.bytes
    return allocation.unset


def copy_of(shadow: Shadow | None, part: slice = slice(None)) -> Shadow | None:
    if shadow is None:
        return None
    return Shadow(
        shadow.origin, None if shadow.marks is None else bytearray(shadow.marks[part]), shadow.has_copies
    )


def mark_at(heap: Heap, shadow: Shadow, position: int) -> int:
    mark: int = NEVER_WRITTEN if shadow.marks is None else shadow.marks[position]
    return mark or number_of(heap, shadow.origin)


def mark_bytes(allocation: Allocation, position: int, count: int, mark: int) -> None:
    if mark == SET and (allocation.unset is None or count == allocation.bytes):
        allocation.unset = None
        return
    shadow = shadow_of(allocation)
    shadow.marks[position : position + count] = bytes([mark]) * count
    note_marked(allocation, shadow, count, mark == SET)


def note_marked(allocation: Allocation, shadow: Shadow, count: int, are_set: bool) -> None:
    """Drop the shadow once nothing in it is unset, so that later accesses cost nothing."""
    shadow.has_copies |= not are_set
    shadow.until_review -= count
    if shadow.until_review <= 0:
        shadow.until_review = allocation.bytes // _REVIEWS
        if not shadow.has_copies and shadow.marks.find(bytes([NEVER_WRITTEN]), 0) < 0:
            allocation.unset = None


def is_one_run(buffer: Buffer) -> bool:
    """Whether its elements follow each other without gaps, in some order of its axes."""
    covered = 1
    for stride, size in sorted(pair for pair in zip(buffer.strides, buffer.sizes) if pair[1] != 1):
        if stride != covered:
            return False
        covered *= size
    return True


def _marks_array(buffer: Buffer, width: int) -> Any:
    """An array over the marks of a view, with one more axis for the bytes of each element."""
    from memlab.interpreter.numeric.arrays import raw_view

    return raw_view(shadow_of(buffer.allocation).marks, buffer, width)[..., None].view("u1")


def with_origins(heap: Heap, shadow: Shadow, marks: Any) -> Any:
    """A copy of an array over a shadow that holds no `NEVER_WRITTEN`, or None if all of it is `SET`."""
    least = marks.min(initial=SET)
    if least == SET:
        return None
    marks = marks.copy()
    if least == NEVER_WRITTEN:
        marks[marks == NEVER_WRITTEN] = number_of(heap, shadow.origin)
    return marks


def mark_set(buffer: Buffer, width: int) -> None:
    """Note that every element of a view has been set."""
    allocation = buffer.allocation
    if allocation.unset is None:
        return
    if is_one_run(buffer):
        mark_bytes(allocation, buffer.shift + buffer.offset * width, math.prod(buffer.sizes) * width, SET)
    else:
        marks = _marks_array(buffer, width)
        marks[...] = SET
        note_marked(allocation, shadow_of(allocation), marks.size, True)


def copy_marks(heap: Heap, source: Buffer, target: Buffer, width: int) -> None:
    """Copying unset elements is no fault: they stay unset."""
    shadow, size = source.allocation.unset, math.prod(target.sizes) * width
    if shadow is None:
        mark_set(target, width)
    elif shadow.marks is None and size == target.allocation.bytes and is_one_run(target):
        target.allocation.unset = Shadow(shadow.origin)
    elif (marks := with_origins(heap, shadow, _marks_array(source, width))) is None:
        mark_set(target, width)
    else:
        _marks_array(target, width)[...] = marks
        shadow_of(target.allocation).has_copies = True


def report_read(heap: Heap, op: Op, use: str, value: Value, mark: int) -> None:
    """`use` says what the op does with the value. Only printing it leaves the course of the run defined."""
    origin = origin_of(heap, mark)
    cause = f"an element of {origin.value!r}" if origin else "an element"
    if origin and origin.value is value:
        message = f"{op.name} {use} {value!r}, which has an element that was never set"
    else:
        message = f"{op.name} {use} {value!r}, which depends on {cause} that was never set"
    fault = heap.record(faults.UNINITIALIZED_READ, message, op)
    if fault.count == 1:
        fault.value = value
        if origin:
            how = "allocate" if origin.value.type.is_buffer else TENSOR
            fault.allocation_op, fault.chain = origin.op, [Link(origin.value, origin.op, how)]
    if use != PRINTS and not heap.keep_going:
        raise Stop
