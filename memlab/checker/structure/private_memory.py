"""Finds the memory that has one name and is only loaded from and stored to, and so acts like variables."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memlab.checker.symbolic.terms import wrap
from memlab.ir import Module, Op, Symbols, Type, Value, attributes
from memlab.ir.graphs import reachable
from memlab.ir.symbols import is_private, references
from memlab.semantics import GLOBAL, Contracts, Role
from memlab.semantics.dialects import allocation_sizes, llvm

# A table of more buffers than this is better followed through one of its cells.
_FEW_CELLS = 4
_LIST_OF_INTEGERS = re.compile(r"dense<\[*((?:-?\d+|true|false)(?:\]*, \[*(?:-?\d+|true|false))*)\]*>")


class GlobalCell(NamedTuple):
    """One integer of a global. `initial` is None if it is not known."""

    definition: Op
    position: int
    type: Type
    initial: int | None
    is_written: bool


class PrivateMemory:
    """`global_cells` has the cell of each load and store of a global that no other code can change.

    `sole_stores` put a new allocation into a table, and are the only stores of it.
    """

    def __init__(
        self, module: Module, contracts: Contracts, symbols: Symbols, callee: Mapping[Op, Op], unseen: set[Op]
    ) -> None:
        """`unseen` are the ops that may run at a time that the checker does not know."""
        self._effects, self._callee, self._unseen = contracts.effects, callee, unseen
        self._uses: dict[Value, list[tuple[Op, int]]] = {}
        self._accesses: dict[Value, list[Op] | None] = {}
        users: dict[Op, list[Op]] = {}
        ops = module.walk()
        for op in ops:
            for position, value in enumerate(op.operands):
                self._uses.setdefault(value, []).append((op, position))
            for symbol in filter(None, (symbols.lookup(op, name) for name in references(op))):
                users.setdefault(symbol, []).append(op)
        self.global_cells: dict[Op, GlobalCell] = {}
        for symbol, found in users.items():
            if all(self._effects(op).role is Role.GLOBAL and op.results[0].type.is_memref for op in found):
                self.global_cells |= self._cells_of(symbol, [op.results[0] for op in found])
        stored = {op: row for op in ops if (row := self._stored(op)) and row.type.is_buffer}
        times = Counter(stored.values())
        self.sole_stores = {op for op, v in stored.items() if times[v] == 1 and self._is_new(v, op)}

    def accesses(self, buffer: Value) -> list[Op] | None:
        """Its loads and stores, in callees too. None if an op may give it another name."""
        if buffer not in self._accesses:
            names = reachable([buffer], self._parameters_given)
            uses = [use for name in names for use in self._uses.get(name, ()) if use[0] not in self._callee]
            uses = [use for use in uses if use[0].name not in llvm.LIFETIME_MARKERS]
            others = [self._effects(op) for op, position in uses if not self._is_access(op, position)]
            is_private = all(effects.frees and not (effects.fresh or effects.views) for effects in others)
            self._accesses[buffer] = [op for op, i in uses if self._is_access(op, i)] if is_private else None
        return self._accesses[buffer]

    def holds_rows(self, table: Value) -> bool:
        """Whether it is a long table of buffers, in which no allocation can be twice."""
        shaped = table.type.shaped
        if not shaped.element.is_buffer or shaped.layout or 0 < (shaped.element_count or 0) <= _FEW_CELLS:
            return False
        found = self.accesses(table)
        return found is not None and all(op in self.sole_stores for op in found if self._stored(op))

    def _parameters_given(self, buffer: Value) -> list[Value]:
        calls = [(op, position) for op, position in self._uses.get(buffer, ()) if op in self._callee]
        return [self._callee[op].regions[0].blocks[0].args[position] for op, position in calls]

    def _is_access(self, op: Op, position: int) -> bool:
        if op.name in ("llvm.load", "llvm.store"):
            base = llvm.address_of(op).base
            return op.operands[position] is base and op.operands.count(base) == 1
        effects = self._effects(op)
        form = effects.contract.access
        if form is None or form.buffer != position or effects.role not in (Role.LOAD, Role.STORE):
            return False
        return (self._stored(op) or op.results[0]).type is op.operands[position].type.element

    def _stored(self, op: Op) -> Value | None:
        form = self._effects(op).contract.access
        return op.operands[form.value] if form and form.value is not None else None

    def _is_new(self, buffer: Value, store: Op) -> bool:
        """Whether an op of the store's own block allocates the buffer, and so runs once for each store."""
        if buffer.op is None or buffer.block is not store.block or allocation_sizes(buffer.op) is None:
            return False
        effects = self._effects(buffer.op)
        return bool(effects.fresh) and not effects.frees and effects.allocator != GLOBAL

    def _cells_of(self, definition: Op, names: Sequence[Value]) -> dict[Op, GlobalCell]:
        shaped, uses = names[0].type.shaped, [use for name in names for use in self._uses.get(name, ())]
        is_constant = definition.attr("constant") is not None
        if not shaped.element.integer_bits or shaped.layout or not (is_constant or is_private(definition)):
            return {}
        places = {op: self._position(op, at) for op, at in uses if self._is_access(op, at)}
        positions = {op: position for op, position in places.items() if position is not None}
        stores = [op for op in places if self._stored(op)]
        is_followed = len(positions) == len(uses) and self._unseen.isdisjoint(positions if stores else ())
        if definition.attr("initial_value", lifted=True) is None or not (
            is_followed or (is_constant and not stores)
        ):
            return {}
        initial, written = _initial_values(definition, shaped.element), {positions[op] for op in stores}
        return {
            op: GlobalCell(definition, at, shaped.element, initial[at % len(initial)], at in written)
            for op, at in positions.items()
        }

    def _position(self, access: Op, buffer: int) -> int | None:
        """The element that an access means, if that is always the same."""
        shaped, form = access.operands[buffer].type.shaped, self._effects(access).contract.access
        if shaped.element_count == 1:
            return 0
        position = 0
        for size, index in zip(shaped.shape or (), access.operands[buffer + 1 :]):
            if not (size and index.op and self._effects(index.op).role is Role.CONSTANT):
                return None
            position = position * size + attributes.integer(index.op.attr("value") or "")
        return position if form and not form.map else None


def _initial_values(definition: Op, element: Type) -> Sequence[int | None]:
    """The elements in row-major order, or one for all."""
    match = _LIST_OF_INTEGERS.match(definition.attr("initial_value", lifted=True) or "")
    if not match:
        return [None]
    numbers = [attributes.integer(text.strip("[] ")) for text in match[1].split(",")]
    return [n & 1 if element.integer_bits == 1 else wrap(n, element.integer_bits) for n in numbers]
