"""Carries the cells of tables and globals through a loop's summary, as if they were values of the loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memlab.checker.domain import buffer_cells, global_cells
from memlab.checker.domain.state import AbstractState, Descriptor
from memlab.checker.proof.loop_inputs import Formulas
from memlab.checker.structure.control_graph import FlowLoop, FlowNode
from memlab.checker.structure.private_memory import GlobalCell
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.transfer.joins import Arrival, arrive
from memlab.ir import INDEX, Op, Type, Value

_MOST_CELLS = 16
_Key = tuple[int, ...]


class _Table(NamedTuple):
    name: Value
    cells: tuple[tuple[_Key, Type], ...]
    chosen_indices: int


class Layout(NamedTuple):
    """The memory that a loop may use and that its caller knows."""

    tables: tuple[_Table, ...]
    globals: tuple[GlobalCell, ...]

    def __bool__(self) -> bool:
        return bool(self.tables or self.globals)


def layout_of(state: AbstractState, loop: FlowLoop) -> Layout:
    facts, descriptors, tables = state.facts, state.frame.descriptors, []
    memory, captured = facts.private_memory, [descriptors.get(value) for value in loop.captured]
    for name, table in zip(loop.captured, captured):
        if table is None or table.cells is None or table.shared or table.linked or table.element:
            continue
        cells = _cells(name, table)
        if 0 < len(cells) <= _MOST_CELLS and captured.count(table) == 1 and memory.accesses(name):
            tables.append(_Table(name, cells, len(table.chosen)))
    ops = list(_ops_within(loop)) if memory.global_cells else []
    callees = [facts.callee[op] for op in ops if op in facts.callee]
    used = (memory.global_cells.get(op) for op in ops + facts.ops_reached_from(callees))
    return Layout(tuple(tables), tuple(dict.fromkeys(cell for cell in used if cell and cell.is_written)))


def _cells(name: Value, table: Descriptor) -> tuple[tuple[_Key, Type], ...]:
    if not name.type.is_memref:
        return tuple(table.types.items())
    keys = [buffer_cells.CHOSEN] if table.chosen else buffer_cells.all_keys(name) or sorted(table.cells or ())
    return tuple((key, name.type.element) for key in keys)


def _ops_within(loop: FlowLoop) -> Iterator[Op]:
    for item in loop.items:
        yield from item.ops if isinstance(item, FlowNode) else _ops_within(item)


class LoopWithMemory(FlowLoop):
    """A loop that also carries a value for each cell, and captures the indices of each chosen cell.

    Its summary holds only where the `formulas` of its integers do.
    """

    def __init__(self, loop: FlowLoop, layout: Layout, formulas: Formulas) -> None:
        vars(self).update(vars(loop))
        self._layout, self.formulas, self._op = layout, formulas, loop.headers[0].end
        types = [type_ for table in layout.tables for _, type_ in table.cells]
        self.cells = [self._variable(type_) for type_ in types + [cell.type for cell in layout.globals]]
        self._chosen = [[self._variable(INDEX) for _ in range(t.chosen_indices)] for t in layout.tables]
        self.carried = [*loop.carried, *self.cells]
        self.captured = [*loop.captured, *(index for indices in self._chosen for index in indices)]
        self.results, self.live_out = [*loop.results, *self.cells], [*loop.live_out, *self.cells]
        self.counterparts = [*loop.counterparts, *self.cells]
        self.most_carried = max(loop.most_carried, sum(value.type.is_buffer for value in self.carried))

    def _variable(self, type_: Type) -> Value:
        return Value(type_, self._op.block)

    def take(self, state: AbstractState) -> Arrival:
        """Move the contents of the cells into their values. The tables are left empty."""
        nodes: list[int] = []
        for table, indices in zip(self._layout.tables, self._chosen):
            descriptor, names = state.descriptor(table.name), self.cells[len(nodes) :]
            contents = descriptor.cells or {}
            for (key, _), name in zip(table.cells, names):
                nodes.append(contents.pop(key) if key in contents else state.unknown(name) or FALSE)
            buffer_cells.forget(state, descriptor, self._op)
            state.frame.values.update(zip(indices, descriptor.chosen))
        nodes += [global_cells.read(state, cell) for cell in self._layout.globals]
        arrival = Arrival(state.path, nodes, [()] * len(nodes))
        arrive(state, arrival, self.cells)
        return arrival

    def put_back(self, state: AbstractState, where: int, before: Sequence[int | None]) -> None:
        """Fill the cells from their values where the condition holds, and elsewhere from `before`."""
        d, values = state.d, state.frame.values
        pairs = iter([(values[name], old or FALSE) for name, old in zip(self.cells, before)])
        for table, indices in zip(self._layout.tables, self._chosen):
            descriptor = state.descriptor(table.name)
            here = TRUE if where == TRUE else d.restrict(where, descriptor.allocated_if)
            descriptor.cells = {key: d.pick(here, *next(pairs)) for key, _ in table.cells}
            descriptor.holds_pointers = any(type_.is_buffer for _, type_ in table.cells)
            descriptor.holds_pointers |= any(d.marks[node] for node in descriptor.cells.values())
            descriptor.types = {} if table.name.type.is_memref else dict(table.cells)
            descriptor.chosen = tuple(values[index] for index in indices)
        for cell, (new, old) in zip(self._layout.globals, pairs):
            state.global_values[cell] = old
            global_cells.write(state, cell, where, new)
