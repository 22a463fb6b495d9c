"""Encodes values as bits where they enter or leave a summary.

A summary follows one allocation. Each pointer either points to it or does not, so a boundary has few states.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from itertools import count
from typing import NamedTuple

from memlab.checker.domain.abstract_heap import ALIGNED, FOREIGN, OF_A_GLOBAL, OTHER, Pointer
from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.symbolic.decision_diagrams import FALSE, Diagrams
from memlab.ir import I1, Value

# Each bit has three variables side by side: on entry, at the next iteration, and on exit.
BEFORE, NEXT, AFTER = range(3)
_VARIABLES_PER_FIELD = 3 * 20
_MOST_PREDICATES = 20
# The codes of a pointer. An address may also be null, or an integer about which nothing is known.
_OTHER, _FOLLOWED, _SHIFTED, _FOREIGN, _NULL, _NUMBER, _ALIGNED, _OF_A_GLOBAL = range(8)


class Sort(Enum):
    """The kinds of value that a summary tracks, each with its number of codes."""

    FLAG = 2
    BUFFER = 4
    ADDRESS = 6
    POINTER = 8  # in a module with raw pointers, for both of those


def sort_of(value: Value, facts: ModuleFacts) -> Sort | None:
    """None for a value that crosses boundaries as an unknown."""
    type_ = value.type.payload
    if facts.has_pointers and (type_.is_buffer or value in facts.addresses):
        return Sort.POINTER
    if type_.is_buffer:
        return Sort.BUFFER
    if type_ is I1 or type_.is_token:
        return Sort.FLAG
    return Sort.ADDRESS if value in facts.addresses else None


class BitField(NamedTuple):
    """The variables that encode one of `codes` numbers. `position` is its place in the variable order."""

    position: int
    codes: int

    def variables(self, moment: int) -> range:
        first = self.position * _VARIABLES_PER_FIELD + moment
        return range(first, first + 3 * (self.codes - 1).bit_length(), 3)

    def read(self, d: Diagrams, options: Sequence[int] | None = None) -> int:
        """The option, or the code, that the field holds on entry."""
        bits = [d.node(variable) for variable in self.variables(BEFORE)]
        return d.tree(bits, options or [d.leaf(code) for code in range(self.codes)])

    def to_bits(self, d: Diagrams, moment: int, code: int) -> dict[int, int]:
        """The condition for each of the field's variables when it holds this code."""
        return {variable: _bit(d, code, number) for number, variable in enumerate(self.variables(moment))}


def _bit(d: Diagrams, code: int, number: int) -> int:
    return d.map(("bit", number), lambda value: value >> number & 1, code)


class Boundary:
    """The bit fields of a function or loop. `inputs` and `outputs` have None for untracked values."""

    def __init__(
        self,
        facts: ModuleFacts,
        inputs: Sequence[Sequence[Value]],
        outputs: Sequence[Value],
        counterparts: Sequence[Value | None] = (),
    ) -> None:
        self.names = [value for group in inputs for value in group]
        self.inputs: list[BitField | None] = []
        for group in inputs:
            self.inputs += _place(group, facts, 1 + len(self.inputs))
        self.results = outputs
        self.outputs = _place(outputs, facts, 1)
        if counterparts:
            slot_of = dict(zip(self.names, self.inputs))
            self.outputs = _align_with_inputs(self.outputs, [slot_of[v] if v else None for v in counterparts])
        top = 1 + len(self.inputs) + len(self.outputs)
        self.status = BitField(top, len(facts.statuses))
        self._route = top + 1
        count = _MOST_PREDICATES if facts.follows_data else 0
        self.predicates = [BitField(top + 2 + number, Sort.FLAG.value) for number in range(count)]
        self.first_free_variable = (top + 2 + count) * _VARIABLES_PER_FIELD

    def origin(self, sites: int) -> BitField:
        """The field that says which op made the followed allocation."""
        return BitField(0, max(sites, 1))

    def route(self, ways: int) -> BitField:
        """By which header a loop is entered, or by which exit it is left."""
        return BitField(self._route, max(ways, 1))


def _place(values: Sequence[Value], facts: ModuleFacts, start: int) -> list[BitField | None]:
    """Give each value a field. Passes add a flag for each buffer, and adjacent pairs keep diagrams small."""
    sorts = [sort_of(value, facts) for value in values]
    rank: dict[int, int] = {}
    for sort in Sort:
        members = [i for i in range(len(values)) if sorts[i] is sort]
        rank.update({i: n - len(members) for n, i in enumerate(members)})
    position = {i: start + n for n, i in enumerate(sorted(rank, key=rank.__getitem__))}
    return [sort and BitField(position[i], sort.value) for i, sort in enumerate(sorts)]


def _align_with_inputs(
    outputs: list[BitField | None], counterparts: list[BitField | None]
) -> list[BitField | None]:
    """An output that copies an input must stand beside it, or their relation is exponential."""
    taken = {field.position: i for i, field in enumerate(counterparts) if field and outputs[i]}
    position = {i: place for place, i in taken.items()}
    free = (place for place in count(1) if place not in taken)
    for _, i in sorted((field.position, i) for i, field in enumerate(outputs) if field and i not in position):
        position[i] = next(free)
    return [field and BitField(position[i], field.codes) for i, field in enumerate(outputs)]


def is_pointer(field: BitField | None) -> bool:
    return field is not None and field.codes != Sort.FLAG.value


def encode(state: AbstractState, field: BitField, node: int | None, is_followed: int) -> int:
    if node is None:
        return FALSE
    return encode_pointer(state, node, is_followed) if is_pointer(field) else state.integers.decide(node)


def encode_pointer(state: AbstractState, node: int, is_followed: int) -> int:
    d = state.d

    def otherwise(value: object) -> int:
        if value == OF_A_GLOBAL:
            return d.leaf(_OF_A_GLOBAL)
        if isinstance(value, Pointer):
            return d.leaf(_FOREIGN if value.mark == FOREIGN else _OTHER)
        return d.leaf(_NULL if value == 0 else _NUMBER)

    def if_followed(value: object) -> int:
        shift = value.shift if isinstance(value, Pointer) else None
        return d.leaf(_FOLLOWED if shift == 0 else _ALIGNED if shift == ALIGNED else _SHIFTED)

    return d.ite(
        is_followed,
        d.map("if followed", if_followed, node) if is_followed else FALSE,
        d.map("unless followed", otherwise, node),
    )


def decode(state: AbstractState, field: BitField, code: int, followed: int) -> int:
    return decode_pointer(state, code, followed) if is_pointer(field) else code


def decode_pointer(state: AbstractState, code: int, followed: int) -> int:
    d, heap = state.d, state.heap

    def meaning(number: int) -> int:
        if number in (_FOLLOWED, _SHIFTED):
            return followed if number == _FOLLOWED else heap.shifted(followed, object())
        if number in (_ALIGNED, _OF_A_GLOBAL):
            return heap.shifted(followed, ALIGNED) if number == _ALIGNED else heap.pointer(*OF_A_GLOBAL)
        if number in (_OTHER, _FOREIGN):
            return heap.unknown_pointer(OTHER if number == _OTHER else FOREIGN)
        return FALSE if number == _NULL else state.integers.unknown(64)

    first, *rest = (d.value[leaf] for leaf in d.few_leaves(code) or ())
    node = meaning(first)
    for number in rest:
        node = d.pick(d.among(code, (number,)), meaning(number), node)
    return node
