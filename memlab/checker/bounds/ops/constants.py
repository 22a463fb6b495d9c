"""The terms of integer constants: scalars, the lanes of vectors and the elements of tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from memlab import weights
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    FALSE,
    TRUE,
    Term,
    at_most,
    choice,
    less,
    low,
    symbol,
    wrapped,
)
from memlab.checker.bounds.values import (
    Contents,
    Lanes,
    unknown,
)
from memlab.ir import Op, Type, attributes

_LONGEST_LITERAL = 1 << 16
_LONGEST_TABLE = 16


def literal_numbers(text: str, element: Type) -> list[int] | None:
    """The integers of a dense attribute, or just one if they are all the same."""
    text = weights.restored(text, _LONGEST_LITERAL)
    body = text.removeprefix("dense<").rpartition("> : ")[0]
    if not (text.startswith("dense<") and element.is_integer and 0 < len(body) < _LONGEST_LITERAL):
        return None
    if not body.startswith('"0x'):
        numbers = map(attributes.integer, re.findall(r"-?\d+|true|false", body))
        return [low(wrapped(number, element.integer_bits)) for number in numbers]
    data, width = bytes.fromhex(body[3:-1]), element.bytes or 1
    if element.bits != 8 * width:
        return None
    return [int.from_bytes(data[i : i + width], "little", signed=True) for i in range(0, len(data), width)]


def _constant(state: State, op: Op) -> None:
    result, type_ = op.results[0], op.results[0].type
    if not type_.element.is_integer or type_.is_resource:
        return
    text = op.attr("value", lifted=True) or ""
    if type_.is_integer and re.match(r"-?\d+( |$)|true|false", text):
        number = attributes.integer(text)
        bits = type_.integer_bits
        state.set(result, (TRUE if number else FALSE) if bits == 1 else wrapped(number, bits))
    elif numbers := literal_numbers(text, type_.element):
        if type_.is_vector:
            state.set(result, _constant_lanes(numbers, type_))
        elif shape := unknown(type_):
            state.set(result, shape._replace(contents=constant_contents(numbers, type_), is_constant=True))


def constant_contents(numbers: list[int], type_: Type) -> Contents | None:
    least, most = min(numbers), max(numbers)

    def element(indices: Sequence[Term] | None) -> Any:
        if indices is not None and len(numbers) <= _LONGEST_TABLE:
            return _constant_lanes(numbers, type_)(tuple(indices))
        return least if least == most else symbol(least, most)

    return element if type_.element.integer_bits > 1 else None


def _constant_lanes(numbers: list[int], type_: Type) -> Lanes:
    def number_at(lane: tuple[Term, ...]) -> Term:
        position: Term = 0
        for index, size in zip(lane, type_.shaped.shape or ()):
            position = position * (size or 1) + index
        step = numbers[1] - numbers[0] if numbers[1:] else 0
        if numbers == [numbers[0] + step * i for i in range(len(numbers))]:
            return position * step + numbers[0]
        if isinstance(position, int) and 0 <= position < len(numbers):
            return numbers[position]
        found: Term = numbers[-1]
        for i in reversed(range(len(numbers) - 1)):
            found = found if numbers[i] == numbers[i + 1] else choice(at_most(position, i), numbers[i], found)
        return found

    return (lambda lane: less(number_at(lane), 0)) if type_.element.integer_bits == 1 else number_at


HANDLERS: dict[str, Callable[[State, Op], None]] = dict.fromkeys(
    ("arith.constant", "index.constant", "index.bool.constant"), _constant
)
