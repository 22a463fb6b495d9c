"""Tensors. Each is a strided view of storage that no op changes, so the code for buffers can read it.

The storage is no part of the checked heap: it has no events, and it goes when its last tensor does.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

from memlab.interpreter.core.heap import Heap
from memlab.interpreter.core.shadows import copy_of, shadow_of
from memlab.interpreter.records.values import TENSOR, Allocation, Buffer, Stop, Tensor, element_width
from memlab.ir import Op, Value
from memlab.semantics.geometry import row_major

_UNDO_BYTES = 512  # what remembering one change costs, beyond the bytes that it replaced


class Storage(Allocation):
    """`undo_bytes` is what the changes that led to it take up, if its earlier versions are still held."""

    __slots__ = ("__weakref__", "heap", "undo_bytes")

    def __init__(self, heap: Heap, op: Op, value: Value, size: int) -> None:
        super().__init__(-1, op, value, TENSOR, size, heap.step)
        self.heap, self.undo_bytes = heap, 0

    def __del__(self) -> None:
        if self.data is not None:
            self.heap.release(self.bytes)


def new_tensor(heap: Heap, op: Op, value: Value, sizes: Sequence[int]) -> Tensor:
    """A dense tensor, which `op` may write until it hands it out."""
    if any(size < 0 for size in sizes):
        raise Stop(f"{op.name} asks for a tensor of negative size: {'x'.join(map(str, sizes))}", op)
    storage = Storage(heap, op, value, math.prod(sizes) * element_width(value.type))
    return Tensor(storage, 0, 0, list(sizes), row_major(sizes), (value, op, TENSOR, None, 1))


def part_of(whole: Buffer, offset: int, sizes: Sequence[int], strides: Sequence[int]) -> Tensor:
    return Tensor(whole.allocation, whole.shift, offset, sizes, strides, whole.name)


def is_dense(tensor: Buffer, width: int) -> bool:
    """Whether it covers all of its allocation, in row-major order."""
    axes = zip(tensor.sizes, tensor.strides, row_major(tensor.sizes))
    return math.prod(tensor.sizes) * width == tensor.allocation.bytes and all(
        size == 1 or stride == dense for size, stride, dense in axes
    )


class _Undo:
    """Rebuilds storage that gave its bytes to a later version, should it be read again."""

    __slots__ = ("later", "owner", "replaced", "start", "unset")

    def __init__(self, owner: Allocation, later: Allocation, start: int, replaced: Any) -> None:
        self.owner, self.later, self.start, self.replaced = weakref.proxy(owner), later, start, replaced
        self.unset = copy_of(owner.unset, slice(start, start + len(replaced)))

    def __call__(self) -> None:
        changes = [self]
        while (latest := changes[-1].later).data is None:
            assert isinstance(latest.fill, _Undo)
            changes.append(latest.fill)
        owner = self.owner
        owner.data[:], owner.unset = latest.data, copy_of(latest.unset)
        for change in reversed(changes):
            changed = slice(change.start, change.start + len(change.replaced))
            owner.data[changed] = change.replaced
            if change.unset is None or change.unset.marks is None:
                owner.unset = copy_of(change.unset)
            else:
                shadow = shadow_of(owner)
                shadow.marks[changed], shadow.origin = change.unset.marks, change.unset.origin
                shadow.has_copies |= change.unset.has_copies
        owner.fill, owner.undo_bytes = None, 0


def next_version(heap: Heap, op: Op, value: Value, dense: Tensor, start: int, end: int) -> Tensor:
    """A tensor like `dense`, in which `op` may write the bytes from `start` up to `end`.

    A loop of small insertions must not copy the whole each time, so the new version takes over the old
    one's bytes, until the changes have cost as much as a copy.
    """
    old, tensor = dense.allocation, new_tensor(heap, op, value, dense.sizes)
    new, data = tensor.allocation, heap.data(old)
    assert isinstance(old, Storage) and isinstance(new, Storage)
    new.unknown = old.unknown
    undo_bytes = old.undo_bytes + end - start + _UNDO_BYTES
    if undo_bytes > old.bytes:
        heap.data(new)[:], new.unset = data, copy_of(old.unset)
    else:
        new.data, new.undo_bytes = data, undo_bytes
        old.data, old.fill = None, _Undo(old, new, start, data[start:end])
        old.unset, new.unset = None, old.unset
    return tensor
