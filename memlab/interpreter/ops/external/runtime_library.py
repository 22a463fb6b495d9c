"""Printing, and the other helpers that MLIR's runner libraries and the C library give a program."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import PRINTS
from memlab.interpreter.numeric.arithmetic import FUNCTIONS, numbers
from memlab.interpreter.numeric.scalars import fitter, is_number
from memlab.interpreter.ops.access import check_whole, read_elements
from memlab.interpreter.ops.external.unfollowed import note_ended_backing
from memlab.interpreter.records.values import Env, Step, Unknown, Unsupported
from memlab.ir import INDEX, Op, Type
from memlab.ir.syntax import unquote
from memlab.semantics.geometry import row_major

_PUNCTUATION = {"newline": "\n", "comma": ", ", "open": "( ", "close": " )", "no_punctuation": ""}
_PRINTS_MEMREF = re.compile(r"(?:_mlir_ciface_)?printMemref(Shape)?(\dd)?(?:[IFC]\d+|BF16|Ind)")
PRINTS_NUMBER = re.compile(r"print(?:[IUF]64|F32|F16|BF16)")
_ELEMENTS_PER_STEP = 2
_C_NAMES = {
    "fabs": "math.absf",
    "pow": "math.powf",
    "fmod": "arith.remf",
    "fmax": "arith.maxnumf",
    "fmin": "arith.minnumf",
}
_C_OPERANDS = {**dict.fromkeys(("pow", "fmod", "atan2", "copysign", "fmax", "fmin"), 2), "fma": 3}


def number_text(value: Any) -> str:
    """As C's `%g` and C++'s streams print it."""
    if isinstance(value, complex):
        return f"({number_text(value.real)},{number_text(value.imag)})"
    if isinstance(value, float):
        return "-nan" if value != value and math.copysign(1, value) < 0 else f"{value:g}"
    return str(int(value))


def _vector_text(value: Any, element: Type) -> str:
    if isinstance(value, list):
        return f"( {', '.join(_vector_text(item, element) for item in value)} )"
    return number_text(value % (1 << 64) if element is INDEX else value)


def print_value(machine: Machine, op: Op) -> Step:
    punctuation = (op.attr("punctuation") or "<newline>").rpartition("<")[2][:-1]
    literal = op.attr("stringLiteral")
    ending = unquote(literal) if literal is not None else _PUNCTUATION[punctuation]
    if any(not is_number(value.type.element) or value.type.is_buffer for value in op.operands):
        raise Unsupported(f"it cannot print {op.operands[0].type}")

    def step(env: Env) -> None:
        for operand in op.operands:
            value = env[operand]
            if operand.type.is_shaped:
                from memlab.interpreter.numeric.arrays import vector_items

                value = vector_items(value, operand.type)
            machine.output.append(_vector_text(value, operand.type.element))
        machine.output.append(ending)

    return step


def _nested_text(items: Sequence[str], sizes: Sequence[int], depth: int = 1) -> str:
    if not sizes:
        return items[0]
    count = len(items) // sizes[0] if sizes[0] else 0
    rows = (
        items
        if len(sizes) == 1
        else [_nested_text(items[i * count : (i + 1) * count], sizes[1:], depth + 1) for i in range(sizes[0])]
    )
    return "[" + (", " + "\n" * (len(sizes) > 1) + " " * depth).join(rows) + "]"


def _print_memref(machine: Machine, op: Op, shape_only: bool, ranked: bool) -> Step:
    operand = op.operands[0]
    is_byte = operand.type.shaped.element.bits == 8  # C++ prints those as characters

    def step(env: Env) -> None:
        buffer = env[operand]
        if machine.lifetimes_only:
            if not shape_only:
                machine.heap.touch(op, operand, buffer, "read")
                check_whole(machine, op, operand, buffer)
            return
        offset, steps = (
            (0, row_major(buffer.sizes)) if operand.type.is_tensor else (buffer.offset, buffer.strides)
        )
        sizes, strides = (", ".join(f"{n:d}" for n in numbers) for numbers in (buffer.sizes, steps))
        text = f"{'' if ranked else 'Unranked '}Memref base@ = {buffer.allocation.address + buffer.shift:#x}"
        text += f" rank = {len(buffer.sizes)} offset = {offset:d} sizes = [{sizes}] strides = [{strides}]"
        if not shape_only:
            note_ended_backing(machine, op, [buffer])
            machine.extra_work += math.prod(buffer.sizes) // _ELEMENTS_PER_STEP
            machine.check_budget(op)
            items = [
                chr(x & 255) if is_byte else number_text(x)
                for x in read_elements(machine, op, operand, env, PRINTS)
            ]
            text += f" data = \n{_nested_text(items, buffer.sizes or [1])}"
        machine.output.append(text + "\n")

    return step


def helper(machine: Machine, op: Op, name: str) -> Step | None:
    """The step for a call of a well-known external function, unless the user has declared it."""
    if machine.contracts.effects(op).declared or op.attr("callee") is None:
        return None
    if (form := _PRINTS_MEMREF.fullmatch(name)) and len(op.operands) == 1 and not op.results:
        is_tensor = op.operands[0].type.is_tensor and not op.operands[0].type.is_sparse
        if op.operands[0].type.is_buffer or (is_tensor and not machine.lifetimes_only):
            return _print_memref(machine, op, bool(form[1]), bool(form[2]))
        if not machine.lifetimes_only:
            raise Unsupported(f"@{name} can print only buffers and dense tensors")
    if machine.outside.has_defaults and op.results and not op.operands:
        return None  # the witness sets the clock, but a math function has one answer
    if (function := _scalar_helper(machine, op, name)) is None:
        return None

    def step(env: Env) -> None:
        if op.results:
            values = [env[operand] for operand in op.operands]
            unknown = next((value for value in values if type(value) is Unknown), None)
            env[op.results[0]] = fitter(op.results[0].type)(function(*values)) if unknown is None else unknown
        elif not machine.lifetimes_only:
            machine.output.append(function(*[env[operand] for operand in op.operands]))

    return step


def _scalar_helper(machine: Machine, op: Op, name: str) -> Callable[..., Any] | None:
    """Gives the result, or the text to print if the call has no result."""
    shape = (len(op.operands), len(op.results))
    if not all(is_number(value.type) for value in (*op.operands, *op.results)):
        return None
    if shape == (1, 0) and PRINTS_NUMBER.fullmatch(name):
        return lambda x: number_text(x % (1 << 64) if name == "printU64" else x)
    if shape == (0, 0) and name.startswith("print") and name[5:].lower() in _PUNCTUATION:
        return lambda: _PUNCTUATION[name[5:].lower()]
    if shape == (1, 0) and name == "printFlops":
        return lambda x: ""  # it goes to standard error
    if shape == (0, 1) and name == "rtclock":
        return lambda: next(machine.clock) / 1000
    if shape[1] == 1 and all(value.type.is_float for value in (*op.operands, *op.results)):
        for stem in (name, name.removesuffix("f")):
            function = FUNCTIONS.get(_C_NAMES.get(stem, f"math.{stem}"))
            if function and shape[0] == _C_OPERANDS.get(stem, 1):
                return lambda *xs: function(numbers(op.operands[0].type), *xs)
    return None
