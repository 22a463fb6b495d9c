"""Runs of a function on small inputs. They show what really happens, where the checker shows what may."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from memlab.analysis.lifetimes import constant_of
from memlab.checker.ownership import BORROWED, FREED, OWNED
from memlab.course.buffers import buffers_of
from memlab.interpreter import BufferInput, Keys, Witness, dispatch
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.records.result import UNMANAGED
from memlab.interpreter.records.values import Allocation, Buffer, Env, Step
from memlab.interpreter.records.witness import show_input
from memlab.ir import I1, Op, Value
from memlab.ir.symbols import has_body
from memlab.program import Program
from memlab.semantics import Role

MOST_STEPS = 20_000  # of one trial
_MOST_TRIALS = 48
_SMALL = (0, 1, 2, 3, 4)
_DYNAMIC_SIZE = 4
_EXTERNAL_CALLS = 3  # after this many, an external function returns zero, so that loops on it end


class Sighting(NamedTuple):
    """A buffer's state at some point of one trial, and the op that had freed it by then."""

    state: str
    freed_by: Op | None


def small_inputs(program: Program, function: Op) -> list[Witness]:
    """Mixes of small numbers and those near the program's constants, as arguments and external results."""
    keys = Keys(program.module, program.contracts)
    numbers = list(dict.fromkeys([*_SMALL, *_near_compared_constants(program)]))
    parameters = function.regions[0].blocks[0].args
    externals = {keys.op(op): op.results for op in program.module.walk() if _is_external(program, keys, op)}
    values = [*parameters, *(result for results in externals.values() for result in results)]
    witnesses = []
    for mix in _mixes([_options(value, numbers) for value in values]):
        rest = iter(mix[len(parameters) :])
        returned = {key: [[next(rest) for _ in row]] * _EXTERNAL_CALLS for key, row in externals.items()}
        witnesses.append(Witness(keys.function(function), mix[: len(parameters)], returned))
    return witnesses


def inputs_in_words(function: Op, witness: Witness) -> str:
    """The numbers that a run is given, as in "%steps = 3, %double = true"."""
    pairs = zip(function.regions[0].blocks[0].args, witness.arguments)
    return ", ".join(
        f"{name!r} = {show_input(value)}"
        for name, value in pairs
        if value is not None and not name.type.is_buffer
    )


def sightings(program: Program, function: Op) -> dict[tuple[Op, Value], dict[Sighting, Witness]]:
    """How each buffer is found just before each op, with the first inputs that show it so."""
    found: dict[tuple[Op, Value], dict[Sighting, Witness]] = {}
    buffers = buffers_of(function)
    ops = set(function.walk())

    def build(machine: Machine, op: Op) -> Step:
        step = dispatch.build(machine, op)

        def watched(env: Env) -> None:
            for value in buffers:
                if type(buffer := env.get(value)) is Buffer:
                    seen = found.setdefault((op, value), {})
                    seen.setdefault(_sighting(buffer.allocation), machine.outside.witness)
            step(env)

        return watched if op in ops else step

    steps = MOST_STEPS // max(1, len(buffers) // 10)
    for witness in small_inputs(program, function):
        program.run(witness, lifetimes_only=True, keep_going=True, max_steps=steps, build=build)
    return found


def _sighting(allocation: Allocation) -> Sighting:
    if allocation.allocator in UNMANAGED:
        return Sighting(BORROWED, None)
    return Sighting(OWNED if allocation.ended is None else FREED, allocation.free_op)


def _is_external(program: Program, keys: Keys, op: Op) -> bool:
    if not op.results or program.contracts.effects(op).role is not Role.CALL:
        return False
    callee = keys.symbols.callee(op)
    return callee is not None and not has_body(callee)


def _near_compared_constants(program: Program) -> list[int]:
    """The numbers on both sides of each comparison with a constant, and the cases of each switch."""
    constants: list[int] = []
    for op in program.module.walk():
        constants += op.integers("cases") or op.integers("case_values") or ()
        if op.name == "arith.cmpi":
            operands = (constant_of(value, program.contracts) for value in op.operands)
            constants += (number for number in operands if number is not None)
    return [number + offset for number in constants for offset in (-1, 0, 1)]


def _options(value: Value, numbers: Sequence[int]) -> Sequence[Any]:
    kind = value.type
    if kind is I1:
        return (False, True)
    if kind.is_integer:
        return [number for number in numbers if number.bit_length() < kind.integer_bits]
    if kind.is_memref and kind.shaped.shape is not None:
        shape = [_DYNAMIC_SIZE if size is None else size for size in kind.shaped.shape]
        holds_numbers = math.prod(shape) and (kind.element.is_integer or kind.element.is_float)
        return [BufferInput(shape), BufferInput(shape, {0: 1})] if holds_numbers else [BufferInput(shape)]
    return (0.0, 1.0, -1.0) if kind.is_float else (None,)


def _mixes(options: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    """Every way to take one of each or, if those are too many, a fixed sample."""
    if math.prod(map(len, options)) <= _MOST_TRIALS:
        return list(product(*options))
    choose = random.Random(0).choice
    return [[choose(each) for each in options] for _ in range(_MOST_TRIALS)]
