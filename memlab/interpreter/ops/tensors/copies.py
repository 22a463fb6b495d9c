"""New tensors with the elements of other tensors or of buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import leave_unset
from memlab.interpreter.core.tensors import is_dense, new_tensor, part_of
from memlab.interpreter.ops.access import copy_contents, element_writer
from memlab.interpreter.records.values import Buffer, Tensor, element_width
from memlab.ir import Op, Value

_BYTES_PER_STEP = 8192


def shape_text(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes)) or "()"


def unset_tensor(machine: Machine, op: Op, value: Value, sizes: Sequence[int]) -> Tensor:
    tensor = new_tensor(machine.heap, op, value, sizes)
    leave_unset(machine.heap, tensor.allocation)
    return tensor


def copied(machine: Machine, op: Op, value: Value, source: Buffer) -> Tensor:
    """A dense copy, which `op` may go on to write."""
    tensor = new_tensor(machine.heap, op, value, source.sizes)
    machine.extra_work += tensor.allocation.bytes // _BYTES_PER_STEP
    copy_contents(machine, op, value, source, tensor)
    return tensor


def as_dense(machine: Machine, op: Op, value: Value, tensor: Tensor) -> Tensor:
    return tensor if is_dense(tensor, element_width(value.type)) else copied(machine, op, value, tensor)


def from_elements(
    machine: Machine, op: Op, value: Value, sizes: Sequence[int], items: Sequence[Any]
) -> Tensor:
    tensor, width = new_tensor(machine.heap, op, value, sizes), element_width(value.type)
    write = element_writer(machine, op, value.type.element)
    for position, item in enumerate(items):
        write(tensor.allocation, position * width, item)
    return tensor


def splat(machine: Machine, op: Op, value: Value, sizes: Sequence[int], item: Any) -> Tensor:
    """All of its elements are one and the same, so it takes no room."""
    sizes = new_tensor(machine.heap, op, value, sizes).sizes
    return part_of(from_elements(machine, op, value, (), [item]), 0, sizes, [0] * len(sizes))


def window(whole: Buffer, offsets: Sequence[int], sizes: Sequence[int]) -> Tensor:
    start = whole.offset + sum(offset * stride for offset, stride in zip(offsets, whole.strides))
    return part_of(whole, start, sizes, whole.strides)
