"""Addresses, and the bytes behind a pointer. A pointer in memory is its address, and also an object."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import copy_marks, mark_at
from memlab.interpreter.numeric.scalars import codec, stored_bytes
from memlab.interpreter.ops.access import element_reader, element_writer, trusted, writable
from memlab.interpreter.records.unset import SET
from memlab.interpreter.records.values import (
    Allocation,
    Buffer,
    Stop,
    Unknown,
    Unsupported,
    chain_of,
)
from memlab.ir import I1, Op, Type, Value
from memlab.ir.llvm_types import I64
from memlab.semantics import GLOBAL
from memlab.semantics.dialects import llvm

POISON = 0xDEAD_0000  # the address of a pointer that nothing has set
_LOWEST_ADDRESS = 1 << 32
_ALWAYS_COPIED = 4096  # bytes
_decode_word = codec(I64).load


def number_of(pointer: Buffer) -> int:
    return pointer.allocation.address + pointer.shift


def start_of(allocation: Allocation) -> int:
    """The shift of the pointer that frees an allocation."""
    return -llvm.MALLOC_ALIGNMENT if llvm.is_padded(allocation.op) else 0


def moved(pointer: Buffer, value: Value, op: Op, shift: int, how: str = "view") -> Buffer:
    """A pointer into the same allocation, under a new name."""
    result = pointer.renamed(value, op, how)
    result.shift, result.offset, result.sizes, result.strides = shift, 0, (), ()
    return result


def is_wild(machine: Machine, pointer: Buffer) -> bool:
    nowhere = machine.globals.get(machine.module.root)
    return nowhere is not None and pointer.allocation is nowhere.allocation


def stop_for_address(value: Value, op: Op) -> Stop:
    """It may be that of a device, or one that the caller has passed as an integer."""
    return Stop(f"{op.name} is given {value!r}, whose address lies in no allocation of this run", op)


def _allocation_at(machine: Machine, address: int) -> Allocation | None:
    allocations = machine.heap.allocations
    above = bisect_right(allocations, address + llvm.MALLOC_ALIGNMENT, key=attrgetter("address"))
    found = allocations[above - 1] if above else None
    return found if found and (found.grows or address <= found.address + found.bytes) else None


def may_be_address(machine: Machine, number: int) -> bool:
    return number >= _LOWEST_ADDRESS and _allocation_at(machine, number) is not None


def pointer_to(machine: Machine, address: int, value: Value, op: Op) -> Buffer:
    """Addresses that lie in no allocation, as null does, all count from one that has no bytes."""
    if (allocation := _allocation_at(machine, address)) and allocation.last_name:
        known = Buffer(allocation, 0, 0, (), (), allocation.last_name)
        return moved(known, value, op, address - allocation.address)
    if machine.module.root not in machine.globals:
        machine.globals[machine.module.root] = machine.heap.allocate(op, value, GLOBAL, 0, (), ())
    nowhere = machine.globals[machine.module.root].allocation
    return Buffer(nowhere, address - nowhere.address, 0, (), (), (value, op, GLOBAL, None, 1))


def reach(machine: Machine, op: Op, value: Value, pointer: Buffer, offset: int, size: int, kind: str) -> int:
    """Check an access of `size` bytes at an offset from a pointer, and give its place in the allocation."""
    heap, position = machine.heap, pointer.shift + offset
    heap.touch(op, value, pointer, kind)
    if position < 0 or position + size > pointer.allocation.bytes:
        if is_wild(machine, pointer):
            if number_of(pointer) != 0 or chain_of(pointer.name)[0].op.name == "llvm.inttoptr":
                raise stop_for_address(value, op)
            heap.out_of_bounds(f"{op.name} {kind}s through {value!r}, which is null", op, pointer)
        heap.check_reach(op, value, pointer, offset, offset + size - 1, 1)
    return position


def _require_bytes(type_: Type) -> None:
    if type_.is_vector and type_.element is not I1 and (type_.element.bits or 0) % 8:
        raise Unsupported(f"memory holds a {type_} packed")


def reader(machine: Machine, op: Op, result: Value) -> Callable[[Allocation, int], Any]:
    """Gives the number, vector or pointer at a place."""

    def read_pointer(holder: Allocation, position: int) -> Buffer:
        address = _decode_word(trusted(machine, holder), position)
        if holder.unset and mark_at(machine.heap, holder.unset, position) != SET:
            return pointer_to(machine, POISON, result, op)
        held = holder.objects.get(position) if holder.objects else None
        if held is None and address == 0 and holder.grows:
            held = machine.outside.default_element(op, holder, result)
            writer(machine, op, result.type)(holder, position, held)
        elif held is None or number_of(held) != address:
            return pointer_to(machine, address, result, op)
        return moved(held, result, op, held.shift, "load")

    if result.type.is_buffer:
        return read_pointer
    _require_bytes(result.type)
    return element_reader(machine, result.type)


def writer(machine: Machine, op: Op, type_: Type) -> Callable[[Allocation, int, Any], None]:
    """Puts a number, vector or pointer at a place. An integer that is an address keeps its allocation."""
    _require_bytes(type_)
    write_bytes, size = element_writer(machine, op, I64 if type_.is_buffer else type_), stored_bytes(type_)

    def write(holder: Allocation, position: int, value: Any) -> None:
        if type(value) is Unknown:
            holder.unknown = value
            return
        held = value if type_.is_buffer else None
        write_bytes(holder, position, number_of(held) if held else value)
        if type_ is I64 and value >= _LOWEST_ADDRESS and (target := _allocation_at(machine, value)):
            held = target.last_name and Buffer(target, value - target.address, 0, (), (), target.last_name)
        if holder.objects:
            forget_pointers(holder, position, size)
        if held:
            holder.objects = holder.objects or {}
            holder.objects[position] = held

    return write


def _pointers_within(holder: Allocation, position: int, size: int) -> list[int]:
    objects = holder.objects or {}
    places = range(position, position + size)
    return (
        [at for at in places if at in objects]
        if size < len(objects)
        else [at for at in objects if at in places]
    )


def forget_pointers(holder: Allocation, position: int, size: int) -> None:
    if holder.objects:
        for at in _pointers_within(holder, position, size):
            del holder.objects[at]


def copy_bytes(
    machine: Machine, op: Op, source: Allocation, at: int, target: Allocation, to: int, size: int
) -> None:
    """A run for lifetimes copies only as much as a table of pointers or a needed buffer takes."""
    pointers = {to + p - at: (source.objects or {})[p] for p in _pointers_within(source, at, size)}
    forget_pointers(target, to, size)
    if pointers:
        target.objects = {**(target.objects or {}), **pointers}
    old = machine.heap.data(source) if pointers or size <= _ALWAYS_COPIED or machine.computes(op) else None
    if old is None or source.unknown is not None:
        target.unknown = Unknown(op) if source.unknown is None else source.unknown
    else:
        writable(machine, op, target, keeps_marks=True)[to : to + size] = old[at : at + size]
        copy_marks(machine.heap, _bytes_at(source, at, size), _bytes_at(target, to, size), 1)


def _bytes_at(allocation: Allocation, position: int, size: int) -> Buffer:
    return Buffer(allocation, position, 0, (size,), (1,), (allocation.value, allocation.op, "view", None, 1))


def read_text(machine: Machine, op: Op, value: Value, pointer: Buffer) -> str:
    """The C string at a pointer."""
    start = reach(machine, op, value, pointer, 0, 1, "read")
    text = bytes(trusted(machine, pointer.allocation)[start : pointer.allocation.bytes]).partition(b"\0")[0]
    reach(machine, op, value, pointer, len(text), 1, "read")
    return text.decode(errors="replace")
