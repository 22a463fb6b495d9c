"""The functions of the C library that lowered code calls, and the intrinsics that do the same."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import leave_unset, mark_bytes
from memlab.interpreter.ops import access
from memlab.interpreter.ops.pointers import memory
from memlab.interpreter.records import faults
from memlab.interpreter.records.result import UNMANAGED
from memlab.interpreter.records.unset import SET, marks_of
from memlab.interpreter.records.values import BORROWED, Buffer, Env, Step, Stop, Unknown, Unsupported
from memlab.ir import Op, Value
from memlab.semantics import HEAP
from memlab.semantics.dialects import llvm

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(hh|h|ll|l|z|j|t)?(.|$)", re.S)
_BITS = {"hh": 8, "h": 16, None: 32}


def _new_block(machine: Machine, op: Op, size: int, is_aligned: bool = False) -> Buffer:
    """A block from `malloc` is aligned no further than C promises, so that rounding its address up shows."""
    if size < 0:
        raise Stop(f"{op.name} asks for a negative size: {size}", op)
    pointer = machine.heap.allocate(op, op.results[0], HEAP, size, (), ())
    leave_unset(machine.heap, pointer.allocation)
    if not is_aligned:
        pointer.allocation.address += llvm.MALLOC_ALIGNMENT
    return pointer


def _malloc(machine: Machine, op: Op) -> Step:
    size, is_aligned = op.operands[-1], len(op.operands) == 2
    return lambda env: env.update({op.results[0]: _new_block(machine, op, env[size], is_aligned)})


def _calloc(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        pointer = env[op.results[0]] = _new_block(machine, op, env[op.operands[0]] * env[op.operands[1]])
        pointer.allocation.fill, pointer.allocation.unset = lambda: None, None  # zeros

    return step


def _release(machine: Machine, op: Op, value: Value, pointer: Buffer) -> None:
    allocation, heap = pointer.allocation, machine.heap
    if memory.number_of(pointer) == 0:
        return
    if memory.is_wild(machine, pointer):
        if memory.number_of(pointer) != llvm.ALLOCATED_POINTER_OF_GLOBALS:
            raise memory.stop_for_address(value, op)
        heap.report(faults.INVALID_FREE, f"{value!r} is freed, but it is a global", op, pointer)
    elif allocation.allocator == BORROWED:
        raise Stop(f"{value!r} is an argument, and lowered code does not say whether it is handed over", op)
    elif allocation.allocator not in UNMANAGED and pointer.shift != memory.start_of(allocation):
        problem = f"{value!r} is freed, but it is not the pointer that was allocated"
        heap.report(faults.INVALID_FREE, problem, op, pointer)
    else:
        heap.free(op, value, pointer, HEAP)


def _free(machine: Machine, op: Op) -> Step:
    return lambda env: _release(machine, op, op.operands[0], env[op.operands[0]])


def _realloc(machine: Machine, op: Op) -> Step:
    """It always moves the block, as it does under ASan."""

    def step(env: Env) -> None:
        old, size = (env[operand] for operand in op.operands)
        new = env[op.results[0]] = _new_block(machine, op, size)
        if old.allocation.ended is None and (kept := min(size, old.allocation.bytes)):
            memory.copy_bytes(machine, op, old.allocation, 0, new.allocation, 0, kept)
        _release(machine, op, op.operands[0], old)

    return step


def _on_bytes(change: Callable[[Machine, Op, Env, int], None]) -> Callable[[Machine, Op], Step]:
    """`memcpy` and its like take a target, something else and a size, and may return the target."""

    def build(machine: Machine, op: Op) -> Step:
        def step(env: Env) -> None:
            target, size = env[op.operands[0]], env[op.operands[2]] if op.operands[2:] else _inline_size(op)
            env.update((result, memory.moved(target, result, op, target.shift)) for result in op.results)
            if size:
                change(machine, op, env, size % (1 << 64))

        return step

    return build


def _inline_size(op: Op) -> int:
    return int((op.attr("len") or "0").split()[0])


def _copy(machine: Machine, op: Op, env: Env, size: int) -> None:
    written, read = op.operands[:2]
    at = memory.reach(machine, op, read, env[read], 0, size, "read")
    to = memory.reach(machine, op, written, env[written], 0, size, "write")
    memory.copy_bytes(machine, op, env[read].allocation, at, env[written].allocation, to, size)


def _fill(machine: Machine, op: Op, env: Env, size: int) -> None:
    written, byte = op.operands[:2]
    allocation, to = (
        env[written].allocation,
        memory.reach(machine, op, written, env[written], 0, size, "write"),
    )
    memory.forget_pointers(allocation, to, size)
    access.writable(machine, op, allocation, keeps_marks=True)[to : to + size] = (
        bytes([env[byte] & 255]) * size
    )
    mark_bytes(allocation, to, size, marks_of(env[byte]) or SET)


def _memref_copy(machine: Machine, op: Op) -> Step:
    """A run may have made up the sizes that an entry argument's descriptor has, so they prove no mismatch."""
    copy = access.copy(machine, op)

    def step(env: Env) -> None:
        source, target = (env[operand] for operand in op.operands)
        if (source.allocation.grows or target.allocation.grows) and list(source.sizes) != list(target.sizes):
            machine.touch_operands(op, env)
            machine.leave_unknown(op, env, Unknown(op, f"{op.name} is given descriptors of different sizes"))
        else:
            copy(env)

    return step


def _formatted(machine: Machine, op: Op, env: Env) -> str:
    rest: Iterator[Value] = iter(op.operands[1:])

    def convert(match: re.Match[str]) -> str:
        flags, length, letter = match.groups()
        if letter == "%":
            return "%"
        if letter not in set("diuxXocspeEfFgG") or (value := next(rest, None)) is None:
            raise Unsupported(f"it cannot print {match[0]}")
        item: Any = env[value]
        if (letter in "sp") != value.type.is_buffer or (letter in "eEfFgG") != value.type.is_float:
            raise Unsupported(f"{match[0]} does not fit a {value.type}")
        if letter == "p":
            return f"{memory.number_of(item):#x}"
        if letter == "s":
            item = memory.read_text(machine, op, value, item)
        elif letter in "uxXoc":
            item %= 1 << (8 if letter == "c" else _BITS.get(length, 64))
        return str(f"%{flags}{letter}" % item)

    return _CONVERSION.sub(convert, memory.read_text(machine, op, op.operands[0], env[op.operands[0]]))


def _touch_printed(machine: Machine, op: Op, env: Env) -> None:
    """Printing a pointer's address is no use of it, so the format matters once one has ended."""
    rest = op.operands[1:]
    if not any(value.type.is_buffer and env[value].allocation.ended is not None for value in rest):
        machine.touch_operands(op, env)
        return
    letters = [match[3] for match in _CONVERSION.finditer(_text(machine, op, env)) if match[3] != "%"]
    if "*" in letters:
        raise Stop(f"{op.name} has a format whose width is an argument, which is not followed", op)
    for letter, value in zip(letters, rest):
        if value.type.is_buffer and letter != "p":
            machine.heap.touch(op, value, env[value], "read")


def _printing(text_of: Callable[[Machine, Op, Env], str]) -> Callable[[Machine, Op], Step]:
    def build(machine: Machine, op: Op) -> Step:
        def step(env: Env) -> None:
            if machine.lifetimes_only:
                _touch_printed(machine, op, env)
            else:
                machine.output.append(text_of(machine, op, env))
            env.update(dict.fromkeys(op.results, Unknown(op, f"the result of {op.name} is not computed")))

        return step

    return build


def _text(machine: Machine, op: Op, env: Env) -> str:
    return memory.read_text(machine, op, op.operands[0], env[op.operands[0]])


_GENERIC = "_mlir_memref_to_llvm_"
_FUNCTIONS: dict[str, Callable[[Machine, Op], Step]] = {
    **dict.fromkeys(("malloc", "aligned_alloc", f"{_GENERIC}alloc", f"{_GENERIC}aligned_alloc"), _malloc),
    **dict.fromkeys(("free", f"{_GENERIC}free"), _free),
    **dict.fromkeys(("memcpy", "memmove"), _on_bytes(_copy)),
    "memset": _on_bytes(_fill),
    "memrefCopy": _memref_copy,
    "calloc": _calloc,
    "realloc": _realloc,
    "printString": _printing(_text),
    "puts": _printing(lambda machine, op, env: _text(machine, op, env) + "\n"),
    "putchar": _printing(lambda machine, op, env: chr(env[op.operands[0]] & 255)),
    "printf": _printing(_formatted),
}
BUILDERS = {
    **{llvm.library_call(name): build for name, build in _FUNCTIONS.items()},
    **{f"llvm.intr.{name}": _on_bytes(_copy) for name in ("memcpy", "memcpy.inline", "memmove")},
    **{f"llvm.intr.{name}": _on_bytes(_fill) for name in ("memset", "memset.inline")},
}
