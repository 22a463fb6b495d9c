"""What is known at one point of a function or loop, about all its runs at once."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import NamedTuple

from memlab.checker.domain.abstract_heap import INCOMING, LOCAL, AbstractHeap
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams
from memlab.checker.symbolic.integers import Integers
from memlab.checker.symbolic.terms import Input
from memlab.ir import Op, Value


class Descriptor:
    """What is known of a buffer beyond its allocation. Values that differ only in type share one.

    `cells` has the elements by index, for as long as the buffer has no other names than these.
    `parameter` is the argument that it is, and `shared` says that code elsewhere can reach it too.
    """

    __slots__ = ("born", "cells", "holds_pointers", "parameter", "shared", "sizes")

    def __init__(self, parameter: Value | None = None) -> None:
        self.parameter = parameter
        self.sizes: dict[int, int] = {}
        self.cells: dict[tuple[int, ...], int] | None = None
        self.born = TRUE
        self.holds_pointers = False
        self.shared = False


class Values(dict[Value, int]):
    """A value that is used above its definition, as in a graph region, is an unknown."""

    def __init__(self, state: AbstractState) -> None:
        super().__init__()
        self._state = weakref.proxy(state)  # the collector is paused, so a cycle would last

    def __missing__(self, value: Value) -> int:
        return self._state.unknown(value) or FALSE


class AbstractFrame:
    """The values of one call. `handles` has the pointers that a tensor, token or raw pointer refers to."""

    __slots__ = ("descriptors", "handles", "returns", "scopes", "stack", "unrolls", "values")

    def __init__(self, state: AbstractState, unrolls: bool = False) -> None:
        self.values = Values(state)
        self.descriptors: dict[Value, Descriptor] = {}
        self.handles: dict[Value, tuple[int, ...]] = {}
        self.stack: list[int] = []
        self.scopes: dict[Op, int] = {}
        self.returns: list[tuple[Op, int, list[Value]]] = []
        self.unrolls = unrolls


class ExternalInput(NamedTuple):
    """Something that a witness decides each time `op` runs, which is `where`: its results, or its choice."""

    op: Op
    where: int
    values: Sequence[int | None]
    is_choice: bool = False


class AbstractState:
    """`path` is the condition on which control gets here. A value has its meaning only on that condition."""

    def __init__(self, facts: ModuleFacts, diagrams: Diagrams, first_variable: int = 0) -> None:
        self.facts = facts
        self.effects = facts.contracts.effects
        self.d = diagrams
        self.integers = Integers(diagrams, first_variable)
        self.heap = AbstractHeap(self.integers)
        self.frame = AbstractFrame(self)
        self.path = TRUE
        self.outside: list[ExternalInput] = []
        self.shared_tables: dict[Op | Value, Descriptor] = {}
        self.inputs_read: dict[tuple[Value, tuple[int, ...]], int] = {}

    def unknown(self, value: Value, source: Input | None = None) -> int | None:
        """Any value of this one's type, or None for a type that is of no interest."""
        if value.type.is_buffer:
            return self.heap.unknown_pointer()
        bits = value.type.integer_bits
        return self.integers.unknown(bits, source) if bits else None

    def define(self, value: Value, node: int | None, handles: tuple[int, ...] = ()) -> None:
        frame = self.frame
        if node is not None:
            frame.values[value] = node
            frame.descriptors.pop(value, None)
        if handles:
            frame.handles[value] = handles
        elif frame.handles:
            frame.handles.pop(value, None)

    def define_parameter(self, value: Value, node: int | None = None) -> None:
        self.define(value, self.unknown(value, Input(value)) if node is None else node)
        if value.type.is_buffer:
            self.frame.descriptors[value] = Descriptor(value)

    def condition(self, value: Value) -> int:
        """An i1 as a condition that is true or false everywhere."""
        values = self.frame.values
        node = values[value] = self.integers.decide(values[value])
        return node

    def descriptor(self, value: Value) -> Descriptor:
        found = self.frame.descriptors.get(value)
        if found is None:
            found = self.frame.descriptors[value] = Descriptor()
        return found

    def size(self, buffer: Value, axis: int) -> int:
        shape = buffer.type.shaped.shape or ()
        if 0 <= axis < len(shape) and shape[axis] is not None:
            return self.d.leaf(shape[axis])
        known = self.descriptor(buffer)
        if axis not in known.sizes:
            source = Input(known.parameter, axis) if known.parameter else None
            known.sizes[axis] = self.integers.unknown(64, source)
        return known.sizes[axis]

    def referents(self, value: Value) -> tuple[int, ...]:
        """The pointers that a handle or an address refers to."""
        found = self.frame.handles.get(value, ())
        node = None if value.type.is_buffer else self.frame.values.get(value)
        return (*found, node) if node is not None and self.d.marks[node] & (LOCAL | INCOMING) else found
