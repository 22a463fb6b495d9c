"""Passes values along edges, and joins them into one diagram each where paths meet."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from memlab.checker.domain import buffer_cells, byte_cells, handles
from memlab.checker.domain.state import AbstractState, Descriptor
from memlab.checker.structure.control_graph import FlowEdge, FlowNode
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.ir import Op, Value


class Arrival(NamedTuple):
    """The values on an edge whose path condition is `where`, and the pointers that each handle refers to.

    `tables` has the cells behind each raw pointer. Only `take_edge` passes them on.
    """

    where: int
    nodes: Sequence[int | None]
    referents: Sequence[tuple[int, ...]]
    tables: Sequence[Descriptor | None] = ()

    def followed_by(self, other: Arrival) -> Arrival:
        """The values of both, on the other's condition."""
        return Arrival(other.where, [*self.nodes, *other.nodes], [*self.referents, *other.referents])


Pending = dict[FlowNode, Arrival]


def depart(
    state: AbstractState, where: int, values: Sequence[Value | None], names: Sequence[Value], op: Op
) -> Arrival:
    """Read the values that an edge passes to the parameters `names`. None passes an unknown."""
    frame = state.frame
    nodes: list[int | None] = []
    referents: list[tuple[int, ...]] = []
    for value, name in zip(values, names):
        if value is None:
            nodes.append(state.unknown(name))
            referents.append(())
        else:
            buffer_cells.forget(state, frame.descriptors.get(value), op)
            nodes.append(frame.values.get(value))
            referents.append(frame.handles.get(value, ()))
    return Arrival(where, nodes, referents)


def take_edge(state: AbstractState, where: int, edge: FlowEdge, branch: Op) -> Arrival:
    """Like `depart`, but a branch within one iteration keeps what is known behind its raw pointers."""
    frame, values = state.frame, edge.values
    if edge.target.borders_a_loop or not branch.successors or not state.facts.contracts.follows_pointers:
        return depart(state, where, values, edge.target.parameters, branch)
    tables = {v: frame.descriptors.pop(v) for v in values if v and byte_cells.has_own_cells(state, v)}
    arrival = depart(state, where, values, edge.target.parameters, branch)
    frame.descriptors.update(tables)
    return arrival._replace(tables=[tables.get(value) if value else None for value in values])


def join(state: AbstractState, first: Arrival | None, second: Arrival, op: Op) -> Arrival:
    """Merge two arrivals at one place, whose conditions exclude each other."""
    if first is None:
        return second
    d = state.d
    where = d.either(first.where, second.where)
    if not first.nodes:
        return Arrival(where, (), ())
    is_second = d.restrict(second.where, where)
    nodes = [
        b if a is None else a if b is None else d.pick(is_second, b, a)
        for a, b in zip(first.nodes, second.nodes)
    ]
    state.path, path = where, state.path
    referents: list[tuple[int, ...]] = []
    for old, new in zip(first.referents, second.referents):
        pointers = [d.pick(is_second, FALSE, p) for p in old] + [d.pick(is_second, p, FALSE) for p in new]
        referents.append(handles.bounded(state, pointers, op) if pointers else ())
    state.path = path
    tables = [byte_cells.merge(state, a, b, op) for a, b in zip_longest(first.tables, second.tables)]
    return Arrival(where, nodes, referents, tables)


def arrive(state: AbstractState, arrival: Arrival, names: Sequence[Value]) -> None:
    """Define the parameters `names` from an arrival. Those that it has no value for are unknowns."""
    for position, name in enumerate(names):
        node = arrival.nodes[position] if position < len(arrival.nodes) else None
        referents = arrival.referents[position] if position < len(arrival.nodes) else ()
        state.define(name, state.unknown(name) if node is None else node, referents)
    state.frame.descriptors.update((name, table) for name, table in zip(names, arrival.tables) if table)


def gather(state: AbstractState, targets: Sequence[FlowNode], pending: Pending) -> tuple[Arrival, int]:
    """Concatenate the arrivals at the targets, and give a diagram of which target is reached."""
    d = state.d
    where = d.any([pending[target].where for target in targets if target in pending])
    nodes: list[int | None] = []
    referents: list[tuple[int, ...]] = []
    number = None
    for i, target in enumerate(targets):
        count = len(target.parameters)
        arrival = pending.get(target) or Arrival(FALSE, [None] * count, [()] * count)
        nodes += arrival.nodes
        referents += arrival.referents
        if arrival.where:
            leaf = d.leaf(i)
            number = leaf if number is None else d.ite(d.restrict(arrival.where, where), leaf, number)
    return Arrival(where, nodes, referents), number or FALSE
