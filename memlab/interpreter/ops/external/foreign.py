"""NumPy arrays as arguments and results, and Python functions in the place of externals and ops."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from memlab.errors import InputError
from memlab.interpreter.core.allocation import natural_layout, new_buffer
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.tensors import new_tensor
from memlab.interpreter.numeric.arrays import Array, as_array, dtype_of, fits_dtype, view_of
from memlab.interpreter.numeric.layout import layout_as, layout_of, mismatch, owner_of
from memlab.interpreter.numeric.scalars import fits_integer, is_data, is_dense_tensor, is_number
from memlab.interpreter.ops.access import check_whole, trusted
from memlab.interpreter.ops.external.unfollowed import assume_set, note_ended_backing
from memlab.interpreter.ops.tensors.copies import copied
from memlab.interpreter.records.values import (
    BORROWED,
    Allocation,
    Buffer,
    Env,
    Step,
    Tensor,
    Unsupported,
    element_width,
    stop_for,
    unknown_part,
)
from memlab.interpreter.records.witness import BufferInput
from memlab.ir import I1, Op, Value
from memlab.ir.types import TypeKind
from memlab.semantics import HEAP

# A witness of a run on larger arrays keeps their shapes but not their contents.
_MOST_REMEMBERED = 1 << 16


def _as_elements(machine: Machine, value: Value, given: Any) -> Array:
    """An array of the buffer's element type. Lists are converted; arrays must have it already."""
    element, problem = value.type.shaped.element, ""
    try:
        if not is_number(element):
            problem = "only a BufferInput can describe such elements"
        elif isinstance(given, np.ndarray):
            if fits_dtype(given.dtype, element):
                return given
            problem = f"expected elements of {dtype_of(element)}, not {given.dtype}"
        elif np.isscalar(given) and value.type.shaped.shape != ():
            problem = f"expected an array, not {given!r:.60}"
        elif (array := np.asarray(given)).dtype.kind in ("biu" if element.is_integer else "biufcV"):
            ends = (array.min(), array.max()) if element.is_integer and array.size else ()
            if (stray := next((x for x in ends if not fits_integer(int(x), element)), None)) is None:
                return np.array(as_array(array, element), order="C")
            problem = f"{stray} is no {element}"
        elif not array.size:
            return np.zeros(array.shape, dtype_of(element))
    except (ValueError, Unsupported) as error:
        problem = str(error)
    problem = problem or f"{given!r:.60} is no array of {element}"
    raise InputError(
        machine.module.source.error(value, f"bad input for {value!r} of type {value.type}: {problem}")
    )


def borrow(machine: Machine, function: Op, given: Mapping[int, Any]) -> dict[int, tuple[Buffer, BufferInput]]:
    """Arguments over the arrays' own memory. Views of one array share an allocation."""
    parameters = function.regions[0].blocks[0].args
    arrays = {position: _as_elements(machine, parameters[position], item) for position, item in given.items()}
    groups: dict[int, list[int]] = {}
    for position, array in arrays.items():
        groups.setdefault(id(owner_of(array)), []).append(position)
    made = {}
    for positions in groups.values():
        first, owner = positions[0], owner_of(arrays[positions[0]])
        low, high = byte_bounds(owner)
        origin = machine.heap.allocate(function, parameters[first], BORROWED, high - low, (), ())
        memory = (ctypes.c_char * (high - low)).from_address(low)
        memory.owner = owner  # type: ignore[attr-defined]
        if machine.lifetimes_only:
            origin.allocation.fill = partial(_copy_into, origin.allocation, memory)
        else:
            origin.allocation.data = memoryview(memory).cast("B")
        origin.allocation.constant = not all(arrays[position].flags.writeable for position in positions)
        for position in positions:
            array, parameter = arrays[position], parameters[position]
            buffer = origin if position == first else origin.renamed(parameter, function, "argument")
            buffer.sizes, buffer.strides, buffer.offset = layout_as(array, parameter.type)
            buffer.shift = array.ctypes.data - low - buffer.offset * array.itemsize
            described = _described(array, parameter)._replace(same_as=None if position == first else first)
            made[position] = (buffer, described._replace(strides=buffer.strides, offset=buffer.offset))
    return made


def tensor_from(machine: Machine, op: Op, value: Value, given: Any) -> tuple[Tensor, BufferInput]:
    """A tensor with a copy of an array's elements."""
    array = _as_elements(machine, value, given)
    if problem := mismatch(value.type, array.shape, (), 0):
        message = f"bad input for {value!r}: it is no {value.type}: {problem}"
        raise InputError(machine.module.source.error(value, message))
    tensor = new_tensor(machine.heap, op, value, array.shape)
    view_of(machine.heap.data(tensor.allocation), tensor, value.type)[...] = array
    return tensor, _described(array, value)


def _copy_into(allocation: Allocation, memory: Any) -> None:
    """A run that computes only a part must not leave that part in the user's arrays."""
    allocation.data[: len(memory)] = bytes(memory)


def _described(array: Array, value: Value) -> BufferInput:
    items = (
        as_array(array, value.type.shaped.element).ravel().tolist() if array.size <= _MOST_REMEMBERED else []
    )
    return BufferInput(array.shape, {position: item for position, item in enumerate(items) if item})


def export(machine: Machine, op: Op, value: Value, buffer: Buffer) -> Array | None:
    """A buffer as an array over the same memory, and a tensor as a copy. None if it holds no numbers."""
    if value.type.is_resource:
        return _bytes_from(machine, buffer) if value.type.kind is TypeKind.POINTER else None
    if not is_data(value.type.shaped.element):
        return None
    check_whole(machine, op, value, buffer)
    if value.type.is_tensor:
        buffer = copied(machine, op, value, buffer)
    data = machine.heap.data(buffer.allocation)
    if buffer.allocation.unknown is not None:
        raise stop_for(buffer.allocation.unknown, op)
    try:
        array = view_of(data, buffer, value.type)
    except Unsupported:
        return None
    array.flags.writeable = not buffer.allocation.constant
    return array


def _bytes_from(machine: Machine, pointer: Buffer) -> Array | None:
    """The bytes from a pointer to the end of its allocation. None if there are none, or some are unknown."""
    allocation = pointer.allocation
    if allocation.ended is not None or not 0 <= pointer.shift < allocation.bytes:
        return None
    memory = np.frombuffer(machine.heap.data(allocation), np.int8)[pointer.shift : allocation.bytes]
    memory.flags.writeable = not allocation.constant
    return memory if allocation.unknown is None else None


def python_inputs(machine: Machine, op: Op, env: Env) -> list[Any]:
    inputs = []
    for operand in op.operands:
        value = env[operand]
        if operand.type.is_resource:
            raise Unsupported(f"a Python function cannot take a {operand.type}, which has no shape")
        if (unknown := unknown_part(value)) is not None:
            raise stop_for(unknown, op)
        if isinstance(value, Buffer):
            value = export(machine, op, operand, value)
        inputs.append(bool(value) if operand.type is I1 else value)
    return inputs


def python_step(machine: Machine, op: Op, function: Callable[..., Any]) -> Step:
    """The function gets arrays and numbers. An array that it returns is a view if it lies in an operand."""
    effects, heap = machine.contracts.effects(op), machine.heap

    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        assume_set(machine, op, env)
        note_ended_backing(machine, op, [env[operand] for operand in op.operands])
        returned = function(*python_inputs(machine, op, env))
        outputs = [returned] if len(op.results) == 1 else returned if op.results else []
        if not isinstance(outputs, list | tuple) or len(outputs) != len(op.results):
            problem = f"the Python function must return {len(op.results)} values, not {returned!r:.60}"
            raise InputError(machine.module.source.error(op, problem))
        seen: list[Any] = []
        for result, output in zip(op.results, outputs):
            if result.type.is_buffer:
                array = _as_elements(machine, result, output)
                env[result] = _view_in_operand(machine, op, env, result, array) or _adopted(
                    machine, op, result, array
                )
                machine.check_layout(op, result, env[result])
                seen.append(_described(array, result))
            elif output is not None and is_dense_tensor(result.type):
                env[result], description = tensor_from(machine, op, result, output)
                seen.append(description)
            elif output is None and (is_data(result.type) or is_dense_tensor(result.type)):
                raise InputError(
                    machine.module.source.error(op, f"the Python function gave no {result.type}")
                )
            else:
                env[result] = machine.outside.scalar(op, result, result.type, output)
                seen.append(env[result] if is_number(result.type) else None)
        if seen:
            machine.outside.observed.setdefault(machine.outside.keys.op(op), []).append(seen)
        machine.outside.kept += [env[op.operands[position]].allocation for position in effects.captures]
        for position in effects.frees:
            heap.free(op, op.operands[position], env[op.operands[position]], effects.allocator)

    return step


def _view_in_operand(machine: Machine, op: Op, env: Env, result: Value, array: Array) -> Buffer | None:
    for source in (env[operand] for operand in op.operands if operand.type.is_buffer):
        start = np.frombuffer(trusted(machine, source.allocation), np.uint8).ctypes.data
        if start <= array.ctypes.data < start + source.allocation.bytes:
            view: Buffer = source.renamed(result, op, "view")
            view.sizes, view.strides, _ = layout_of(array)
            distance, width = array.ctypes.data - start, element_width(result.type)
            static = (result.type.shaped.strided or ((), None))[1]
            view.offset = (distance - view.shift) // width if static is None else static
            view.shift = distance - view.offset * width
            machine.heap.note_view(op, result, view)
            return view
    return None


def _adopted(machine: Machine, op: Op, result: Value, array: Array) -> Buffer:
    """A copy on the heap, in the layout of the result's type."""
    effects = machine.contracts.effects(op)
    allocator = effects.allocator if result.index in effects.fresh else HEAP
    if problem := mismatch(result.type, array.shape, *natural_layout(result.type, array.shape)):
        raise InputError(
            machine.module.source.error(op, f"the Python function gave no {result.type}: {problem}")
        )
    buffer = new_buffer(machine.heap, op, result, allocator, array.shape)
    view_of(machine.heap.data(buffer.allocation), buffer, result.type)[...] = array
    return buffer
