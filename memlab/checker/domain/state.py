"""What is known at one point of a function or loop, about all its runs at once."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import NamedTuple

from memlab.checker.domain.abstract_heap import INCOMING, LOCAL, AbstractHeap
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.structure.private_memory import GlobalCell
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams
from memlab.checker.symbolic.integers import Integers
from memlab.checker.symbolic.terms import Input
from memlab.ir import Op, Type, Value


class Descriptor:
    """What is known of a buffer's sizes and contents. Values that differ only in type share one."""

    def __init__(
        self,
        parameter: Value | None = None,
        shape: Sequence[int | None] = (),
        *,
        cells: dict[tuple[int, ...], int] | None = None,
        allocated_if: int = TRUE,
        holds_pointers: bool = False,
        shared: bool = False,
        linked: dict[tuple[int, ...], Descriptor] | None = None,
    ) -> None:
        self.parameter = parameter  # the argument that it is
        self.shape = shape  # of its first name; what a later cast claims holds only on its path
        self.sizes: dict[int, int] = {}
        self.cells = cells  # the elements by index, while it has no other alias
        self.allocated_if = allocated_if  # the path condition of its allocation
        self.holds_pointers = holds_pointers
        self.chosen: tuple[int, ...] = ()  # in a long table, the indices of the one cell that is followed
        self.shared = shared  # whether code elsewhere can reach it too
        # Behind a raw pointer: each cell's type, and what is known of the pointers in the cells.
        self.types: dict[tuple[int, ...], Type] = {}
        self.linked = linked or {}
        # Set once a pointer and a memref share the cells, whose keys are then indices.
        self.element: Type | None = None


class Values(dict[Value, int]):
    """The diagram of each SSA value. One that is used above its definition is an unknown."""

    def __init__(self, state: AbstractState) -> None:
        super().__init__()
        self._state = weakref.proxy(state)  # the collector is paused, so a cycle would last

    def __missing__(self, value: Value) -> int:
        return self._state.unknown(value) or FALSE


class AbstractFrame:
    """The values of one call. `handles` has the pointers that a tensor or raw pointer refers to."""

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
    """The results of `op`, or its choice of successor, which a witness supplies if `where` holds."""

    op: Op
    where: int
    values: Sequence[int | None]
    is_choice: bool = False


class AbstractState:
    """`path` is the path condition. The diagram of a value is meaningful only where that holds."""

    def __init__(self, facts: ModuleFacts, diagrams: Diagrams, first_variable: int = 0) -> None:
        self.facts = facts
        self.effects = facts.contracts.effects
        self.d = diagrams
        self.integers = Integers(diagrams, first_variable)
        self.heap = AbstractHeap(self.integers)
        self.frame = AbstractFrame(self)
        self.path = TRUE
        self.external_inputs: list[ExternalInput] = []
        self.shared_tables: dict[Op | Value, Descriptor] = {}
        self.global_values: dict[GlobalCell, int] = {}
        self.inputs_read: dict[tuple[Value, tuple[int, ...]], int] = {}

    def unknown(self, value: Value, source: Input | None = None) -> int | None:
        """A new unknown of the value's type, or None for a type that is not tracked."""
        type_ = value.type.payload
        if type_.is_buffer:
            return self.heap.unknown_pointer()
        if type_.is_token:
            return FALSE  # it is not known to stand for any work
        bits = 64 if self.facts.follows_data and value.type.is_float else type_.integer_bits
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
            self.frame.descriptors[value] = Descriptor(value, value.type.shaped.shape or ())

    def define_cast(self, result: Value, source: Value) -> None:
        """Let a buffer be another under a new type, which may hide static sizes."""
        self.define(result, self.frame.values[source])
        self.frame.descriptors[result] = self.descriptor(source)

    def condition(self, value: Value) -> int:
        """An i1 as a condition that is true or false everywhere."""
        values = self.frame.values
        node = values[value] = self.integers.decide(values[value])
        return node

    def select(self, cases: Sequence[tuple[int, int]]) -> int:
        """The value of the last (condition, value) pair whose condition holds, or else of the first."""
        node = cases[0][1]
        for where, value in cases[1:]:
            node = self.d.pick(where, value, node)
        return node

    def descriptor(self, value: Value) -> Descriptor:
        found = self.frame.descriptors.get(value)
        if found is None:
            found = self.frame.descriptors[value] = Descriptor(shape=value.type.shaped.shape or ())
        return found

    def size(self, buffer: Value, axis: int) -> int:
        known = self.descriptor(buffer)
        for shape in (buffer.type.shaped.shape or (), known.shape):
            if 0 <= axis < len(shape) and shape[axis] is not None:
                return self.d.leaf(shape[axis])
        if axis not in known.sizes:
            source = Input(known.parameter, axis) if known.parameter else None
            known.sizes[axis] = self.integers.unknown(64, source)
        return known.sizes[axis]

    def referents(self, value: Value) -> tuple[int, ...]:
        """The pointers that a handle or an address refers to."""
        found = self.frame.handles.get(value, ())
        node = None if value.type.payload.is_buffer else self.frame.values.get(value)
        return (*found, node) if node is not None and self.d.marks[node] & (LOCAL | INCOMING) else found
