"""Vector loads, stores and transfers. Each comes down to an element position and a mask for every lane."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadow_arrays import all_marks, decoded, encode, marked
from memlab.interpreter.core.shadows import mark_bytes, note_marked, shadow_of
from memlab.interpreter.core.tensors import next_version
from memlab.interpreter.numeric.arrays import Array, as_array, dtype_of, flat_view, settled, vector_shape
from memlab.interpreter.ops import access
from memlab.interpreter.ops.indexing import map_of
from memlab.interpreter.ops.tensors.copies import as_dense
from memlab.interpreter.records.faults import OUT_OF_BOUNDS
from memlab.interpreter.records.unset import SET, marks_of
from memlab.interpreter.records.values import GUARD, Buffer, Env, Step, Unknown, Unsupported, element_width
from memlab.ir import I1, Op, Type, Value

# Gives the position of each lane, counted from the aligned pointer, and which lanes are active.
Lanes = Callable[[Env, Buffer], tuple[Array, Array | None]]


def enclosing_mask(op: Op) -> Value | None:
    parent = op.block.region.op
    return parent.operands[0] if parent.name == "vector.mask" else None


def move(
    machine: Machine, op: Op, value: Value, lanes: Lanes, stored: Value | None, fallback: Value | None = None
) -> Step:
    """Store `stored` in the buffer `value`, or load the op's result with `fallback` in inactive lanes."""
    element, width, heap = value.type.shaped.element, element_width(value.type), machine.heap
    if element.is_vector:
        raise Unsupported("the buffer's elements are vectors")
    rank = len(vector_shape((stored or op.results[0]).type))
    is_packed = element.bits not in (None, 8 * width)
    if rank and is_packed and value.type.is_memref and op.name not in ("vector.gather", "vector.scatter"):
        raise Unsupported(f"vectors of {element} are packed in memory")

    is_update = stored is not None and value.type.is_tensor

    def step(env: Env) -> None:
        buffer = as_dense(machine, op, value, env[value]) if is_update else env[value]
        positions, mask = lanes(env, buffer)
        positions = np.asarray(positions, np.int64)
        given = stored or fallback
        if (guard := env.get(GUARD)) is not None:
            guard = guard[(..., *[None] * rank)]
            mask = guard if mask is None else guard & mask
        if mask is not None:
            shape = np.shape(env[given]) if given and type(env[given]) is not Unknown else ()
            positions, mask, _ = np.broadcast_arrays(positions, as_array(mask, I1), np.broadcast_to(0, shape))
            positions = positions[mask]
        low, high = (int(positions.min()), int(positions.max())) if positions.size else (0, -1)
        if positions.size:
            heap.touch(op, value, buffer, "write" if stored else "read")
            heap.check_reach(op, value, buffer, low, high, width)
        items: Any = as_array(env[given] if given else 0, element)  # after the check: it may be unknown
        items = items if mask is None else np.broadcast_to(items, mask.shape)
        if is_update:
            result = op.results[0]
            buffer = env[result] = next_version(heap, op, result, buffer, low * width, (high + 1) * width)
        data = (
            access.writable(machine, op, buffer.allocation, True)
            if stored
            else access.trusted(machine, buffer.allocation)
        )
        flat, start = flat_view(data, buffer, element)
        positions = positions + start if start else positions
        marks = marks_of(env[given]) if given else None
        if stored:
            flat[positions] = items if mask is None else items[mask]
            if marks is not None and mask is not None:
                marks = np.broadcast_to(marks, mask.shape)[mask]
            _store_marks(buffer, element, positions, marks)
            return
        loaded = flat[positions]
        if mask is not None:
            loaded, found = np.array(items), loaded
            loaded[mask] = found
        env[op.results[0]] = settled(loaded.view(np.uint8) if element is I1 else loaded, op.results[0].type)
        if buffer.allocation.unset is not None or marks is not None:
            marks = _load_marks(machine, buffer, element, positions, mask, env[fallback] if fallback else 0)
            env[op.results[0]] = marked(env[op.results[0]], marks)

    return step


def _store_marks(buffer: Buffer, element: Type, positions: Array, marks: Any) -> None:
    if marks is not None or buffer.allocation.unset is not None:
        shadow = shadow_of(buffer.allocation)
        flat = flat_view(shadow.marks, buffer, element)[0]
        encode(flat, positions, marks)
        note_marked(buffer.allocation, shadow, np.size(positions) * flat.itemsize, marks is None)


def _load_marks(
    machine: Machine, buffer: Buffer, element: Type, positions: Array, mask: Array | None, fallback: Any
) -> Array | None:
    found = None
    if buffer.allocation.unset is not None:
        shadow = shadow_of(buffer.allocation)
        found = decoded(machine.heap, shadow, flat_view(shadow.marks, buffer, element)[0][positions])
    marks = found
    if mask is not None and (found is not None or not mask.all()):
        marks = np.array(np.broadcast_to(all_marks(fallback), mask.shape))
        marks[mask] = SET if found is None else found
    if marks is not None and marks.min(initial=SET) != SET:
        machine.note_unset_value()
    return marks


def start_of(buffer: Buffer, indices: Sequence[Any]) -> Any:
    # Adding the small arrays first keeps the large sums few.
    terms = sorted((index * stride for index, stride in zip(indices, buffer.strides)), key=np.size)
    return np.asarray(sum(terms, buffer.offset))


def _block(start: Array, buffer: Buffer, shape: Sequence[int]) -> Array:
    """The positions of a vector that lies along the buffer's last axes."""
    if len(shape) > max(len(buffer.strides), 1):
        raise Unsupported("the vector has more axes than the buffer")
    strides = [*buffer.strides[len(buffer.strides) - len(shape) : -1], 1]
    return start[(..., *[None] * len(shape))] + sum(
        i * s for i, s in zip(np.indices(shape, sparse=True), strides)
    )


def _with_shortcut(
    machine: Machine, op: Op, stored: Value | None, general: Step, may_run_on: bool = True
) -> Step:
    """Neighbouring lanes that are all in bounds and set are one slice of bytes. `general` does the rest.

    Unless the access `may_run_on` into the next row, it must also lie within the buffer on every axis.
    """
    value, find_indices = access.indices_of(machine, op)
    moved, element, heap = stored or op.results[0], value.type.element, machine.heap
    shape, width = vector_shape(moved.type), element_width(value.type)
    if len(shape) != 1 or not value.type.is_memref or not value.type.shaped.shape:
        return general
    size, kind = shape[0] * width, "write" if stored else "read"

    def step(env: Env) -> None:
        buffer, indices = env[value], find_indices(env)
        allocation = buffer.allocation
        at = buffer.shift + sum(map(operator.mul, indices, buffer.strides), buffer.offset) * width
        if not (
            type(at) is int
            and 0 <= at <= allocation.bytes - size
            and allocation.data is not None
            and env.get(GUARD) is None
            and buffer.strides[-1] == 1
            and (may_run_on or _is_inside(buffer, indices, shape[0]))
        ):
            general(env)
        elif stored is None and allocation.unset is None and allocation.unknown is None:
            heap.touch(op, value, buffer, kind)
            env[moved] = np.ndarray(shape, dtype_of(element), allocation.data, at).copy()
        elif stored and type(lanes := env[stored]) is np.ndarray and lanes.shape == shape:
            heap.touch(op, value, buffer, kind)
            access.writable(machine, op, allocation, True)[at : at + size] = as_array(
                lanes, element
            ).tobytes()
            mark_bytes(allocation, at, size, SET)
        else:
            general(env)

    return step


def _is_inside(buffer: Buffer, indices: Sequence[int], length: int) -> bool:
    ends = [*indices[:-1], indices[-1] + length - 1]
    return min(indices) >= 0 and all(map(operator.lt, ends, buffer.sizes))


def plain(machine: Machine, op: Op) -> Step:
    """An unmasked load or store, of a vector or of one element."""
    value, indices = access.indices_of(machine, op)
    stored = None if op.results else op.operands[0]
    type_ = (stored or op.results[0]).type
    if type_.is_vector and value.type.shaped.element is type_:
        return access.store(machine, op) if stored else access.load(machine, op)
    shape = vector_shape(type_)
    general = move(
        machine, op, value, lambda env, b: (_block(start_of(b, indices(env)), b, shape), None), stored
    )
    return _with_shortcut(machine, op, stored, general)


def _masked(machine: Machine, op: Op) -> Step:
    """Masked, expanding and indexed accesses all end in a mask and a vector."""
    value, mask, vector = op.operands[0], op.operands[-2], op.operands[-1]
    indices = op.operands[1 : 1 + len(value.type.shaped.shape or ())]
    outer = enclosing_mask(op)

    def lanes(env: Env, buffer: Buffer) -> tuple[Array, Array]:
        start, active = start_of(buffer, [env[index] for index in indices]), np.asarray(env[mask])
        if op.name in ("vector.gather", "vector.scatter"):
            return start + np.asarray(env[op.operands[-3]], np.int64), active & env[
                outer
            ] if outer else active
        if op.name in ("vector.expandload", "vector.compressstore"):
            return start + np.cumsum(active).reshape(active.shape) - 1, active
        return _block(start, buffer, vector_shape(vector.type)), active

    is_load = any(result.type.is_vector for result in op.results)
    step = move(machine, op, value, lanes, None if is_load else vector, vector)
    if not value.type.is_tensor:
        return step

    def on_dense(env: Env) -> None:
        env[value] = as_dense(machine, op, value, env[value])  # its lanes count elements in row-major order
        step(env)

    return on_dense


def _check_axes(
    machine: Machine, op: Op, value: Value, buffer: Buffer, indices: Sequence[Any], active: Array | None
) -> None:
    """A transfer may not leave its row. On a memref, compiled code carries on, so the run does too."""
    for axis, (index, size) in enumerate(zip(indices, buffer.sizes)):
        if np.any(((index < 0) | (index >= size)) & (True if active is None else active)):
            reached = np.min(index) if np.min(index) < 0 else np.max(index)
            problem = f"{op.name} reaches index {reached} on axis {axis} of {value!r}, whose size is {size}"
            if value.type.is_tensor:
                machine.heap.out_of_bounds(problem, op, buffer)
            machine.heap.record(OUT_OF_BOUNDS, problem, op, buffer)
            return


def _transfer(machine: Machine, op: Op) -> Step:
    value, find_indices = access.indices_of(machine, op)
    stored = op.operands[0] if op.name == "vector.transfer_write" else None
    shape = vector_shape((stored or op.results[0]).type)
    # The buffer's axis for each of the vector's; a constant stands for a broadcast.
    axes = [None if isinstance(e, int) else e[1] for e in map_of(op, "permutation_map").results]
    promised = op.integers("in_bounds") or (0,) * len(shape)
    mask = next(iter(op.segments()[3]), None) or enclosing_mask(op)
    used = sorted(axis for axis in axes if axis is not None)

    def lanes(env: Env, buffer: Buffer) -> tuple[Array, Array | None]:
        indices, active = list(find_indices(env)), None
        for axis, lane, is_inside in zip(axes, np.indices(shape, sparse=True), promised):
            if axis is not None:
                indices[axis] = indices[axis] + lane
                if not is_inside:
                    active = (indices[axis] < buffer.sizes[axis]) & (True if active is None else active)
        if mask:
            # A mask's axes are in the buffer's order, without the broadcast ones.
            given = np.asarray(env[mask]).reshape([shape[axes.index(axis)] for axis in used])
            given = given.transpose([used.index(axis) for axis in axes if axis is not None])
            given = given[tuple(None if axis is None else slice(None) for axis in axes)]
            active = given if active is None else given & active
        if value.type.is_tensor or (machine.heap.check_bounds and buffer.allocation.ended is None):
            _check_axes(machine, op, value, buffer, indices, active)
        return np.broadcast_to(start_of(buffer, indices), shape), active

    general = move(machine, op, value, lanes, stored, None if stored else op.segments()[2][0])
    if mask or axes != [len(value.type.shaped.shape or ()) - 1]:
        return general
    return _with_shortcut(machine, op, stored, general, False)


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    **dict.fromkeys(access.PLAIN_VECTOR_OPS, plain),
    **dict.fromkeys(("vector.maskedload", "vector.expandload", "vector.gather"), _masked),
    **dict.fromkeys(("vector.maskedstore", "vector.compressstore", "vector.scatter"), _masked),
    **dict.fromkeys(("vector.transfer_read", "vector.transfer_write"), _transfer),
}
