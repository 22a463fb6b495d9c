"""Turns a model of a path into inputs that the interpreter can run."""

from __future__ import annotations

import math
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.symbolic.quick_models import Model
from memlab.checker.symbolic.terms import Term
from memlab.interpreter.records.witness import BufferInput, Keys, Witness
from memlab.ir import I1, Op, Type, Value
from memlab.ir.graphs import reachable
from memlab.semantics import Role

_ROOMY_SIZES = (4, 64, 1024)
_GUESSES = 32
_ELEMENTS_GUESSED = 8
_MOST_LANDMARKS = 8
_WIDEST_TO_WRAP = 16


def witness_of(entry: Op, state: AbstractState, model: Model, keys: Keys) -> Witness:
    known: dict[Value, list[tuple[Term, int]]] = {}
    for term, number in model.numbers.items():
        if term.source:
            known.setdefault(term.source.value, []).append((term, number))
    arguments = [_argument(p, known.get(p, ()), model) for p in entry.regions[0].blocks[0].args]
    results: dict[str, list[list[Any]]] = {}
    choices: dict[str, list[int]] = {}
    for op, where, nodes, is_choice in state.external_inputs:
        if not model.value(where):
            continue
        numbers = [None if node is None else model.value(node) for node in nodes]
        if not is_choice:
            row = [
                _scalar(value, n or 0) if value.type.integer_bits else None
                for value, n in zip(op.results, numbers)
            ]
            results.setdefault(keys.op(op), []).append(row)
        elif (flow := state.effects(op).contract.regions) is None or flow.kind != "body":
            choices.setdefault(keys.op(op), []).append(numbers[0] or 0)
    results = {key: rows for key, rows in results.items() if any(map(any, rows))}
    return Witness(keys.function(entry), arguments, results, choices=choices)


def _scalar(value: Value, number: int) -> int | bool:
    return bool(number) if value.type is I1 else number


def _argument(parameter: Value, known: Sequence[tuple[Term, int]], model: Model) -> Any:
    if not parameter.type.is_memref:
        return _scalar(parameter, known[0][1] if known else 0) if parameter.type.integer_bits else None
    declared = parameter.type.shaped.shape
    return _buffer_input(declared, known, model) if known and declared is not None else None


def _buffer_input(
    declared: Sequence[int | None], known: Sequence[tuple[Term, int]], model: Model
) -> BufferInput:
    """A buffer with the sizes and elements that the model gives, large enough to hold those elements."""
    shape = [1 if size is None else size for size in declared]
    elements: dict[tuple[int, ...], int] = {}
    for term, number in known:
        assert term.source
        if term.source.axis in range(len(shape)):
            shape[term.source.axis or 0] = number
        elif term.source.indices is not None and number:
            elements[tuple(map(model.value, term.source.indices))] = number
    for indices in elements:
        shape = [
            max(size, i + 1) if static is None else size for size, static, i in zip(shape, declared, indices)
        ]
    return BufferInput(shape if None in declared else None, _row_major(elements, shape))


def _row_major(elements: dict[tuple[int, ...], int], shape: Sequence[int]) -> dict[int, int]:
    return {
        sum(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(indices)): number
        for indices, number in sorted(elements.items())
        if all(0 <= i < size for i, size in zip(indices, shape))
    }


def roomier(witness: Witness, entry: Op) -> Iterator[Witness]:
    """The same inputs with larger buffers, and then with larger integers too, to keep accesses in bounds."""
    parameters = entry.regions[0].blocks[0].args
    given = [*witness.arguments, *[None] * len(parameters)]
    for integers_too in (False, True):
        for least in _ROOMY_SIZES:
            arguments = [
                least if integers_too and not x and p.type.integer_bits > 16 else _enlarged(p, x, least)
                for p, x in zip(parameters, given)
            ]
            yield witness._replace(arguments=arguments)


def _enlarged(parameter: Value, given: Any, least: int) -> Any:
    declared = parameter.type.shaped.shape if parameter.type.is_memref else None
    if not declared or None not in declared:
        return given
    spec = given or BufferInput()
    before = spec.shape or [size or 1 for size in declared]
    shape = [max(size, least) if static is None else size for size, static in zip(before, declared)]
    elements = {
        tuple(position // math.prod(before[axis + 1 :]) % size for axis, size in enumerate(before)): number
        for position, number in spec.contents.items()
    }
    return spec._replace(shape=shape, contents=_row_major(elements, shape))


def guesses(entry: Op, facts: ModuleFacts, keys: Keys) -> Iterator[Witness]:
    """Small inputs, then those next to a constant of the program, where a comparison may turn."""
    yield from _small_guesses(entry, keys)
    parameters, ops = entry.regions[0].blocks[0].args, facts.ops_reached_from([entry])
    roles = {op: facts.contracts.effects(op).role for op in ops}
    externals = [op for op in ops if roles[op] is Role.CALL and op.attr("callee") and op not in facts.callee]
    used = _not_only_printed(ops) if externals else set()
    floats = {
        keys.op(op): op.results for op in externals if any(r.type.is_float and r in used for r in op.results)
    }
    landmarks = [0.0, *_landmarks(op for op in ops if roles[op] is Role.CONSTANT)]
    nearby = [number + step for number in landmarks for step in (0, 1, -1)]
    for number in (*nearby, math.nan, math.inf, -math.inf) if parameters or floats else ():
        results = {
            key: [[number if result.type.is_float else None for result in row]] for key, row in floats.items()
        }
        for flag in (False, True):
            arguments = [_input_near(p.type, number, flag) for p in parameters]
            yield Witness(keys.function(entry), arguments, results)


def _not_only_printed(ops: Sequence[Op]) -> set[Value]:
    """The values that a run may depend on. A time that is only subtracted and printed is not one."""

    def is_arithmetic(op: Op) -> bool:
        return op.dialect == "arith" and all(v.type.is_float for v in op.results)

    users = (op for op in ops if op.name != "vector.print" and not is_arithmetic(op))
    roots = [value for op in users for value in op.operands if value.type.is_float]
    return set(reachable(roots, lambda v: v.op.operands if v.op and is_arithmetic(v.op) else ()))


def long_guesses(entry: Op, facts: ModuleFacts, keys: Keys) -> Iterator[Witness]:
    """Inputs that are large enough for a narrow counter to wrap around."""
    parameters = entry.regions[0].blocks[0].args
    if all(parameter.type.integer_bits <= 1 for parameter in parameters):
        return
    widths = {value.type.integer_bits for op in facts.ops_reached_from([entry]) for value in op.results}
    for bits in sorted(widths.intersection(range(2, _WIDEST_TO_WRAP + 1))):
        for flag in (False, True):
            yield Witness(
                keys.function(entry), [_input_near(p.type, (1 << bits) + 1, flag) for p in parameters]
            )


def _landmarks(constants: Iterable[Op]) -> list[float]:
    """The program's constants that the small guesses do not cover, the smallest first."""
    written = (re.match(r"(-?\d[\d.e+-]*) :", op.attr("value", lifted=True) or "") for op in constants)
    numbers = {float(match[1]) for match in written if match} - {0, 1, 2, 3, 4}
    return sorted(numbers, key=lambda number: (abs(number), number))[:_MOST_LANDMARKS]


def _input_near(type_: Type, number: float, flag: bool) -> Any:
    if type_.is_memref:
        first = _input_near(type_.shaped.element, number, flag)
        return BufferInput(contents={0: first}) if first else None
    if type_ is I1:
        return flag
    if bits := type_.integer_bits:
        return int(number) if abs(number) < 1 << bits - 1 else None
    return number if type_.is_float else None


def _small_guesses(entry: Op, keys: Keys) -> Iterator[Witness]:
    """Small inputs at random, for paths that depend on floats, computed data or aliased arguments."""
    rng, parameters = random.Random(0), entry.regions[0].blocks[0].args

    def number(value_type: Type, most: int) -> Any:
        if value_type is I1:
            return rng.random() < 0.5
        if value_type.bits is None:
            return None
        whole = rng.randint(-1 if rng.random() < 0.2 else 0, min(most, 1 << value_type.bits >> 1))
        return whole if value_type.integer_bits else float(whole)

    def buffer(position: int, most: int) -> BufferInput | None:
        type_ = parameters[position].type
        twins = [i for i in range(position) if parameters[i].type is type_]
        if type_.shaped.shape is None:
            return None
        shape = [rng.randint(1, most + 1) if size is None else size for size in type_.shaped.shape]
        if twins and rng.random() < 0.2:
            return BufferInput(shape, same_as=rng.choice(twins))
        contents = {
            i: number(type_.shaped.element, most) for i in range(min(math.prod(shape), _ELEMENTS_GUESSED))
        }
        return BufferInput(shape, {i: item for i, item in contents.items() if item})

    yield Witness(keys.function(entry))
    for attempt in range(_GUESSES if parameters else 0):
        most = 1 + attempt // 4
        arguments = [
            buffer(i, most) if p.type.is_memref else number(p.type, most) for i, p in enumerate(parameters)
        ]
        yield Witness(keys.function(entry), arguments)
