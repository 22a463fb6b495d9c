"""The ops that make, move, read through and write through a pointer."""

from __future__ import annotations

from collections.abc import Callable

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import leave_unset
from memlab.interpreter.numeric.scalars import codec, literal, stored_bytes
from memlab.interpreter.ops import control
from memlab.interpreter.ops.access import element_reader
from memlab.interpreter.ops.constants import dense_bytes
from memlab.interpreter.ops.pointers import descriptors, library, memory
from memlab.interpreter.records.unset import SET, marks_of
from memlab.interpreter.records.values import (
    BORROWED,
    Allocation,
    Buffer,
    Env,
    Step,
    Stop,
    Unknown,
    Unsupported,
)
from memlab.ir import Op, Type
from memlab.ir.llvm_types import Field, fields, innermost, layout
from memlab.ir.syntax import unquote_bytes
from memlab.semantics import GLOBAL, STACK
from memlab.semantics.dialects import llvm

_MASKED = ("load", "store", "expandload", "compressstore", "gather", "scatter")


def _bytes_of(op: Op, attribute: str) -> int:
    form = layout(Type(op.attr(attribute) or ""))
    return form.bytes if form else 0


def offset_of(address: llvm.Address) -> Callable[[Env], int]:
    _, constant, indices = address
    if len(indices) == 1:
        ((index, scale),) = indices
        return lambda env: constant + env[index] * scale
    return lambda env: constant + sum(env[index] * scale for index, scale in indices)


def _locator(machine: Machine, op: Op, type_: Type, kind: str) -> Callable[[Env], tuple[Allocation, int]]:
    address = llvm.address_of(op)
    base, offset = address.base, offset_of(address)
    size = stored_bytes(type_)
    return lambda env: (
        env[base].allocation,
        memory.reach(machine, op, base, env[base], offset(env), size, kind),
    )


def is_computed(machine: Machine, op: Op, type_: Type) -> bool:
    """Pointers and integers always are, since descriptors in memory consist of them."""
    return type_.is_buffer or type_.is_integer or machine.computes(op)


def _load(machine: Machine, op: Op) -> Step:
    result, unknown = op.results[0], Unknown(op)
    locate = _locator(machine, op, result.type, "read")
    read = memory.reader(machine, op, result) if is_computed(machine, op, result.type) else lambda *_: unknown

    def step(env: Env) -> None:
        env[result] = read(*locate(env))

    return step


def _store(machine: Machine, op: Op) -> Step:
    stored, unknown = op.operands[0], Unknown(op)
    locate, write = _locator(machine, op, stored.type, "write"), memory.writer(machine, op, stored.type)
    if is_computed(machine, op, stored.type):
        return lambda env: write(*locate(env), env[stored])
    return lambda env: write(*locate(env), unknown)


def _masked(machine: Machine, op: Op) -> Step:
    """Loads take a pointer, a mask and the other lanes; stores a vector, a pointer and a mask."""
    from memlab.interpreter.core.shadow_arrays import marked
    from memlab.interpreter.numeric.arrays import vector_from

    is_load, is_dense = bool(op.results), "expand" in op.name or "compress" in op.name
    scattered = llvm.address_of(op) if op.attr("scales") else None
    operands = list(op.operands[:-2] if scattered else op.operands)
    if scattered:
        operands.insert(0 if is_load else 1, scattered.base)
    base, mask, *others = operands if is_load else [*operands[1:], operands[0]]
    type_ = (op.results or op.operands)[0].type
    width, kind = type_.element.bytes or 0, "read" if is_load else "write"
    read, write = element_reader(machine, type_.element), memory.writer(machine, op, type_.element)

    def step(env: Env) -> None:
        pointer, lanes = env[base], [i for i, is_set in enumerate(env[mask].tolist()) if is_set]
        offsets = [slot * width for slot in (range(len(lanes)) if is_dense else lanes)]
        if scattered:
            ((indices, scale),) = scattered.indices
            offsets = [scattered.bytes + int(env[indices][lane]) * scale for lane in lanes]
        places = [memory.reach(machine, op, base, pointer, offset, width, kind) for offset in offsets]
        items = env[others[0]].tolist() if others else [0] * len(env[mask])
        if others and (marks := marks_of(env[others[0]])) is not None:
            items = [marked(item, mark) for item, mark in zip(items, marks)]
        for lane, place in zip(lanes, places):
            if is_load:
                items[lane] = read(pointer.allocation, place)
            else:
                write(pointer.allocation, place, items[lane])
        for result in op.results:
            env[result] = marked(vector_from(items, type_), [marks_of(item) or SET for item in items])

    return step


def _element_pointer(machine: Machine, op: Op) -> Step:
    address, result = llvm.address_of(op), op.results[0]
    base, offset = address.base, offset_of(address)
    return lambda env: env.update(
        {result: memory.moved(env[base], result, op, env[base].shift + offset(env))}
    )


def _align(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        pointer, bump, alignment = (env[operand] for operand in op.operands)
        shift = pointer.shift + bump - (memory.number_of(pointer) + bump) % alignment
        env[op.results[0]] = memory.moved(pointer, op.results[0], op, shift)

    return step


def _to_integer(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        pointer = env[op.operands[0]]
        machine.referred_to[pointer.allocation] = None
        env[op.results[0]] = memory.number_of(pointer)

    return step


def _to_pointer(machine: Machine, op: Op) -> Step:
    result, fixed = op.results[0], 0 if op.name == "llvm.mlir.zero" else memory.POISON

    def step(env: Env) -> None:
        if result.type.is_buffer:
            env[result] = memory.pointer_to(
                machine, env[op.operands[0]] if op.operands else fixed, result, op
            )
        else:
            env[result] = Unknown(op, f"{op.name} has no value")

    return step


def _alloca(machine: Machine, op: Op) -> Step:
    result, each = op.results[0], _bytes_of(op, "elem_type")

    def step(env: Env) -> None:
        if (count := env[op.operands[0]]) < 0:
            raise Stop(f"{op.name} asks for a negative size: {count}", op)
        env[result] = machine.heap.allocate(op, result, STACK, count * each, (), ())
        leave_unset(machine.heap, env[result].allocation)

    return step


def _lifetime_start(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        machine.heap.restart(env[op.operands[0]].allocation)
        leave_unset(machine.heap, env[op.operands[0]].allocation)

    return step


def _lifetime_end(machine: Machine, op: Op) -> Step:
    return lambda env: machine.heap.end_lifetime(env[op.operands[0]].allocation, op)


def _initial_bytes(machine: Machine, definition: Op, text: str) -> bytes:
    type_ = Type(definition.attr("global_type") or "")
    element = innermost(type_).element
    if text.startswith('"'):
        return unquote_bytes(text)
    if text.endswith(">>") and "complex<" in (written := text.rpartition(" : ")[2]):
        element = Type(written).element  # which is lowered to a struct of its two parts
    if element.bytes is None or element.is_raw:
        raise Unsupported(f"constants of type {type_} are not supported")
    if "<" in text:
        return dense_bytes(
            machine, definition, text, element, _bytes_of(definition, "global_type") // element.bytes
        )
    data = bytearray(element.bytes)
    codec(element).store(data, 0, literal(text.partition(" : ")[0], element))
    return bytes(data)


def _initialize(machine: Machine, definition: Op, allocation: Allocation) -> None:
    """A global's value is read when it is first needed. Its region, which may name others, runs at once."""

    def fill() -> None:
        try:
            data = _initial_bytes(machine, definition, definition.attr("value", lifted=True) or "")
            allocation.data[: len(data)] = data
        except Unsupported as problem:
            allocation.unknown = Unknown(definition, f"{definition.name} cannot be read: {problem}")

    if definition.attr("value", lifted=True) is not None:
        allocation.fill = fill
    elif definition.name == "llvm.mlir.global" and definition.blocks:
        type_ = Type(definition.attr("global_type") or "")
        end, values = machine.run_region(definition.regions[0], {})
        for field, name, value in zip(fields(type_) or [Field((), 0, type_)], end.operands, values):
            memory.writer(machine, end, name.type)(allocation, field.offset, value)
    allocation.constant = definition.attr("constant") is not None


def _address_of(machine: Machine, op: Op) -> Step:
    result, definition = op.results[0], machine.symbols.lookup(op, op.attr("name") or "")
    if definition is None:
        raise Unsupported(f"{op.attr('name')} is not defined")

    def step(env: Env) -> None:
        if definition not in machine.globals:
            size = _bytes_of(definition, "global_type")
            machine.globals[definition] = machine.heap.allocate(op, result, GLOBAL, size, (), ())
            _initialize(machine, definition, machine.globals[definition].allocation)
        env[result] = Buffer(
            machine.globals[definition].allocation, 0, 0, (), (), (result, op, GLOBAL, None, 1)
        )

    return step


def _return(machine: Machine, op: Op) -> Step:
    """The ABI says who frees a descriptor's buffer. A bare pointer may be null, or stay the program's."""
    bare = [op.operands[position] for position in op.block.region.op.integers(llvm.BARE_RESULTS)]

    def step(env: Env) -> None:
        for value in bare if machine.heap.calls is None else ():
            if type(env[value]) is Buffer and memory.number_of(env[value]) == 0:
                env[value] = 0
            elif type(env[value]) is Buffer and env[value].allocation.allocator in (GLOBAL, BORROWED):
                env[value].allocation.owner_is_unknown = True

    return step


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    **library.BUILDERS,
    **descriptors.BUILDERS,
    **dict.fromkeys(("llvm.inttoptr", "llvm.mlir.zero", "llvm.mlir.poison"), _to_pointer),
    **{f"llvm.intr.masked.{name}": _masked for name in _MASKED},
    **{f"llvm.intr.{name}": lambda machine, op: lambda env: None for name in llvm.HINTS},
    "llvm.intr.assume": control.BUILDERS["llvm.intr.assume"],
    **dict.fromkeys(("llvm.return", "func.return"), _return),
    llvm.ALIGN: _align,
    "llvm.br": control.BUILDERS["cf.br"],
    "llvm.load": _load,
    "llvm.store": _store,
    "llvm.alloca": _alloca,
    llvm.LIFETIME_START: _lifetime_start,
    llvm.LIFETIME_END: _lifetime_end,
    "llvm.getelementptr": _element_pointer,
    "llvm.ptrtoint": _to_integer,
    "llvm.mlir.addressof": _address_of,
    "llvm.intr.stacksave": lambda machine, op: (
        lambda env: env.update({op.results[0]: len(machine.heap.stack)})
    ),
    "llvm.intr.stackrestore": lambda machine, op: (
        lambda env: machine.heap.close_scope(env[op.operands[0]], op)
    ),
}
