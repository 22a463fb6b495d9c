"""Reading and writing buffers: single elements, and copies of whole buffers."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import INDEXES, copy_marks, mark_at, mark_bytes, report_read
from memlab.interpreter.numeric.arithmetic import atomic_combiner, atomic_kind
from memlab.interpreter.numeric.scalars import codec, is_data, stored_bytes
from memlab.interpreter.ops.indexing import map_of, results_of, wrapped
from memlab.interpreter.records import faults
from memlab.interpreter.records.unset import SET, marked_number, marks_of
from memlab.interpreter.records.values import (
    Allocation,
    Buffer,
    Env,
    Step,
    Stop,
    Unknown,
    chain_of,
    element_width,
    unknown_part,
)
from memlab.ir import Op, Type, Value
from memlab.ir.types import Shaped
from memlab.semantics import Access
from memlab.semantics.flow import enclosing_function
from memlab.semantics.geometry import row_major

# Below this many elements, a strided copy is quicker than importing NumPy, or than calling it.
_FEW_ELEMENTS, _FEWER_THAN_A_CALL = 4096, 8
PLAIN_VECTOR_OPS = ("vector.load", "vector.store", "affine.vector_load", "affine.vector_store")
_TENSOR_ACCESSES = {"tensor.extract": Access(0), "tensor.insert": Access(1, 0)}


def indices_of(
    machine: Machine, op: Op, finish: Callable[[Any], Any] = wrapped
) -> tuple[Value, Callable[[Env], Sequence[Any]]]:
    """The buffer that an op accesses, and how to get its indices. `finish` takes each result of a map."""
    access = machine.contracts.effects(op).contract.access or _TENSOR_ACCESSES[op.name]
    buffer, rest = op.operands[access.buffer], op.operands[access.buffer + 1 :]
    if access.map:
        mapping = map_of(op, access.map)
        return buffer, lambda env: results_of(mapping, [env[operand] for operand in rest], finish)
    indices = rest[: len(buffer.type.shaped.shape or ())]
    return buffer, lambda env: [env[index] for index in indices]


def locator(machine: Machine, op: Op, kind: str) -> Callable[[Env], tuple[Allocation, int]]:
    """Checks an access to one element, and gives its allocation and byte position."""
    heap = machine.heap
    value, find_indices = indices_of(machine, op)
    width = element_width(value.type)

    def locate(env: Env) -> tuple[Allocation, int]:
        buffer, indices = env[value], find_indices(env)
        heap.touch(op, value, buffer, kind)
        element, inside = buffer.offset, True
        for index, size, stride in zip(indices, buffer.sizes, buffer.strides):
            element += index * stride
            if not 0 <= index < size:
                inside = False
        position = buffer.shift + element * width
        escapes = position < 0 or position + width > buffer.allocation.bytes
        if not inside:
            shape = "x".join(map(str, buffer.sizes))
            problem = f"{op.name} {kind}s {value!r}{list(indices)}, but its shape is {shape}"
            if escapes or value.type.is_tensor:
                heap.out_of_bounds(problem, op, buffer)
            if heap.check_bounds:
                # Compiled code reaches a neighbouring element and carries on, so the run does too.
                heap.record(faults.OUT_OF_BOUNDS, f"{problem} (still within the allocation)", op, buffer)
        elif escapes:
            heap.check_reach(op, value, buffer, element, element, width)
        return buffer.allocation, position

    return locate


def trusted(machine: Machine, allocation: Allocation) -> Any:
    """The bytes of an allocation, for reading."""
    data = machine.heap.data(allocation)
    if allocation.unknown is not None:
        raise TypeError("the contents are not known")
    return data


def writable(machine: Machine, op: Op, allocation: Allocation, keeps_marks: bool = False) -> Any:
    """The bytes of an allocation, for writing. All count as set unless the caller keeps the marks."""
    if allocation.constant:
        raise Stop(f"{op.name} writes to {allocation.name}, which is constant; that is undefined", op)
    if not keeps_marks:
        allocation.unset = None
    return machine.heap.data(allocation)


def _one_element(allocation: Allocation, position: int, type_: Type) -> tuple[Buffer, Type]:
    """A buffer of no axes at a byte position, and its type."""
    name = (allocation.value, allocation.op, "view", None, 1)
    return Buffer(allocation, position, 0, (), (), name), Shaped("memref", (), type_).type


def element_reader(machine: Machine, type_: Type) -> Callable[[Allocation, int], Any]:
    """Gives the number or vector at a byte position."""
    decode, heap = codec(type_).load, machine.heap

    def read(allocation: Allocation, position: int) -> Any:
        value = decode(trusted(machine, allocation), position)
        if allocation.unset is None:
            return value
        if type_.is_vector:
            from memlab.interpreter.core.shadow_arrays import marked, read_marks

            value = marked(value, read_marks(heap, *_one_element(allocation, position, type_)))
        elif (mark := mark_at(heap, allocation.unset, position)) != SET:
            value = marked_number(value, mark)
        if marks_of(value) is not None:
            machine.note_unset_value()
        return value

    return read


def load(machine: Machine, op: Op) -> Step:
    locate, result = locator(machine, op, "read"), op.results[0]
    if is_data(result.type):
        read = element_reader(machine, result.type)

        def step(env: Env) -> None:
            env[result] = read(*locate(env))

        return step

    is_unranked = result.type.is_memref and result.type.shaped.shape is None

    def load_object(env: Env) -> None:
        allocation, position = locate(env)
        held = _object_at(machine, op, allocation, position, result)
        if is_unranked and _has_lost_descriptor(machine, held):
            reason = (
                f"{op.name} loads an unranked memref whose descriptor was on the stack of a finished call"
            )
            raise Stop(reason, op)
        env[result] = held.renamed(result, op, "load") if type(held) is Buffer else held

    return load_object


def _has_lost_descriptor(machine: Machine, buffer: Buffer) -> bool:
    """Whether the function that made an unranked memref, or was returned it, is no longer under way."""
    maker = None
    for link in reversed(chain_of(buffer.name)):
        if not link.value.type.is_memref or link.value.type.shaped.shape is not None:
            break
        maker = link.value.op or link.value.block.region.op
        if link.how == "return":
            break
    return maker is not None and enclosing_function(maker, machine.contracts) not in machine.running


def _object_at(machine: Machine, op: Op, allocation: Allocation, position: int, name: Value) -> Any:
    if allocation.unknown is not None:
        raise TypeError("the contents are not known")
    objects = allocation.objects = allocation.objects or {}
    if position not in objects:
        objects[position] = machine.outside.default_element(op, allocation, name)
    return objects[position]


def element_writer(machine: Machine, op: Op, type_: Type) -> Callable[[Allocation, int, Any], None]:
    """Puts a number or vector at a byte position."""
    encode, width = codec(type_).store, stored_bytes(type_)

    def write(allocation: Allocation, position: int, value: Any) -> None:
        if type(value) is Unknown:
            allocation.unknown = value
            return
        encode(writable(machine, op, allocation, True), position, value)
        marks = marks_of(value) if machine.has_unset_values else None
        if marks is not None and type_.is_vector:
            from memlab.interpreter.core.shadow_arrays import write_marks

            write_marks(*_one_element(allocation, position, type_), marks)
        elif marks is not None or allocation.unset is not None:
            mark_bytes(allocation, position, width, SET if marks is None else int(marks))

    return write


def store(machine: Machine, op: Op) -> Step:
    access = machine.contracts.effects(op).contract.access
    assert access is not None and access.value is not None
    locate, stored = locator(machine, op, "write"), op.operands[access.value]
    write = element_writer(machine, op, stored.type) if is_data(stored.type) else None

    def step(env: Env) -> None:
        allocation, position = locate(env)
        value = env[stored]
        if write is None:
            allocation.objects = allocation.objects or {}
            allocation.objects[position] = value
        else:
            write(allocation, position, value)

    return step


def combine_atomically(kind: str, type_: Type, old: Any, new: Any) -> Any:
    """What an `AtomicRMWKind` makes of two numbers."""
    combination = atomic_combiner(kind, type_)(old, new)
    if marks_of(old) is None and marks_of(new) is None:
        return combination
    from memlab.interpreter.core.shadow_arrays import marked
    from memlab.interpreter.ops.unset.spreading import combined

    name = atomic_kind(kind)
    return marked(combination, combined(f"arith.{name}", type_, [new] if name == "assign" else [old, new]))


def atomic(machine: Machine, op: Op) -> Step:
    locate, result = locator(machine, op, "write"), op.results[0]
    read, write = element_reader(machine, result.type), element_writer(machine, op, result.type)

    def step(env: Env) -> None:
        allocation, position = locate(env)
        old = env[result] = read(allocation, position)
        if op.regions:
            env[op.regions[0].blocks[0].args[0]] = old
            (new,) = machine.run_region(op.regions[0], env)[1]
        else:
            new = combine_atomically(op.attr("kind") or "", result.type, old, env[op.operands[0]])
        write(allocation, position, new)

    return step


def check_vector_run(machine: Machine, op: Op, value: Value, buffer: Buffer, indices: Sequence[int]) -> None:
    """An unmasked vector access may cross rows, but not the ends of the allocation."""
    vector = (op.results or op.operands)[0].type
    shape = () if value.type.shaped.element.is_vector else vector.shaped.shape or ()
    first = buffer.offset + sum(index * stride for index, stride in zip(indices, buffer.strides))
    last = first + sum(((size or 1) - 1) * stride for size, stride in zip(shape[::-1], buffer.strides[::-1]))
    machine.heap.check_reach(op, value, buffer, first, last, element_width(value.type))


def check_whole(machine: Machine, op: Op, value: Value, buffer: Buffer) -> None:
    """An op that covers every element of a view needs all of them to lie within the allocation."""
    if unknown_part(buffer) is None and all(size > 0 for size in buffer.sizes):
        machine.heap.check_reach(op, value, buffer, *buffer.reach(), element_width(value.type))


def read_elements(machine: Machine, op: Op, value: Value, env: Env, use: str = INDEXES) -> list[Any]:
    """Every element of a buffer or tensor, in row-major order. `use` is a fault if one is unset."""
    buffer = env[value]
    machine.heap.touch(op, value, buffer, "read")
    check_whole(machine, op, value, buffer)
    data, decode = trusted(machine, buffer.allocation), codec(value.type.shaped.element).load
    positions = list(buffer.byte_offsets(element_width(value.type)))
    if shadow := buffer.allocation.unset:
        mark = min((mark_at(machine.heap, shadow, position) for position in positions), default=SET)
        if mark != SET:
            report_read(machine.heap, op, use, value, mark)
    return [decode(data, position) for position in positions]


def copy_contents(machine: Machine, op: Op, value: Value, source: Buffer, target: Buffer) -> None:
    """Copy between two buffers of one shape. `value` names either of them."""
    type_, width, count = value.type, element_width(value.type), math.prod(source.sizes)
    unknown = next(
        (u for u in (source.allocation.unknown, *map(unknown_part, (source, target))) if u is not None), None
    )
    is_idle = (
        machine.lifetimes_only
        and not type_.is_tensor
        and is_data(type_.shaped.element)
        and not machine.relevance.holds_needed_data(value)
    )
    if unknown is not None or is_idle:
        target.allocation.unknown = Unknown(op) if unknown is None else unknown
    elif count <= 0:
        return
    elif not is_data(type_.shaped.element):
        machine.outside.fill_with_defaults(op, value, source)
        held = source.allocation.objects or {}
        moved = {
            to: held[at]
            for at, to in zip(source.byte_offsets(width), target.byte_offsets(width))
            if at in held
        }
        target.allocation.objects = {**(target.allocation.objects or {}), **moved}
    else:
        old, new = trusted(machine, source.allocation), writable(machine, op, target.allocation, True)
        copy_marks(machine.heap, source, target, width)
        if tuple(source.strides) == tuple(target.strides) == row_major(source.sizes):
            at, to = (buffer.shift + buffer.offset * width for buffer in (source, target))
            new[to : to + count * width] = old[at : at + count * width]
        elif count <= (_FEW_ELEMENTS if "numpy" not in sys.modules else _FEWER_THAN_A_CALL):
            for at, to in zip(source.byte_offsets(width), target.byte_offsets(width)):
                new[to : to + width] = old[at : at + width]
        else:
            from memlab.interpreter.numeric.arrays import raw_view

            raw_view(new, target, width)[...] = raw_view(old, source, width)


def copy(machine: Machine, op: Op) -> Step:
    effects = machine.contracts.effects(op)
    read, written = op.operands[effects.reads[0]], op.operands[effects.writes[0]]

    def step(env: Env) -> None:
        source, target = env[read], env[written]
        env.update(dict.fromkeys(op.results))
        machine.touch_operands(op, env)
        if unknown_part(source) is None and unknown_part(target) is None:
            if list(source.sizes) != list(target.sizes):
                shapes = ["x".join(map(str, buffer.sizes)) for buffer in (source, target)]
                problem = (
                    f"{op.name} copies {read!r} of shape {shapes[0]} to {written!r} of shape {shapes[1]}"
                )
                machine.heap.out_of_bounds(problem, op, target)
            check_whole(machine, op, read, source)
            check_whole(machine, op, written, target)
        copy_contents(machine, op, written, source, target)

    return step
