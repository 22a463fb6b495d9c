"""The end of a function or loop body, spelled as the bits and groups that its summary is made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.checker.domain.abstract_heap import ABSENT, EXPOSED_STACK
from memlab.checker.domain.alarms import ESCAPE, Alarm, Group
from memlab.checker.domain.state import State
from memlab.checker.proof.apply_summary import (
    Outcome,
    hidden_referents,
    picked_among,
    pointers_among,
    status_code,
)
from memlab.checker.proof.boundary_encoding import AFTER, BEFORE, NEXT, Layout, Slot, encode, is_pointer
from memlab.checker.proof.relations import solve
from memlab.checker.symbolic.decision_diagrams import FALSE, Diagrams
from memlab.checker.symbolic.terms import Term
from memlab.checker.transfer.joins import Arrival
from memlab.ir import Op

_MOST_ORIGINS = 8


class Ending(NamedTuple):
    """The state at the end of a body, as codes. `origin` has alarms for leaves and counts where `born`."""

    where: int
    codes: list[int | None]
    status: int
    born: int
    origin: int


def ending(state: State, layout: Layout, slots: Sequence[Slot | None], arrival: Arrival, op: Op) -> Ending:
    """If no allocation was followed on entry, any one that leaves may be followed from now on."""
    d, heap, where = state.d, state.heap, arrival.where
    for _, pointer in hidden_referents(state, slots, arrival):
        heap.expose(pointer, where, op)
    for table in state.shared_tables.values():
        for pointer in (table.cells or {}).values():
            heap.expose(pointer, where, op)
    nodes = [node and d.restrict(node, where) for node in arrival.nodes] or [None] * len(slots)
    pointers = pointers_among(slots, nodes)
    kept = heap.total_shares(list(pointers.values()))
    heap.report_leaks(where, kept)
    for pool in heap.pools:
        lost = d.both(d.among(pool.status, (EXPOSED_STACK,)), d.negate(kept.get(pool, FALSE)))
        heap.alarm(d.both(where, lost), Alarm(ESCAPE, op))

    pools = [pool for pool in kept if pool is not heap.incoming]
    chosen, conditions = heap.choose(pools, or_none=True)
    picked = dict(zip(pools, conditions))
    was_absent = layout.status.read(d, [status == ABSENT for status in state.survey.statuses])
    born = d.both(
        d.both(was_absent, picked_among(state, kept, picked)), d.negate(d.among(chosen.status, (ABSENT,)))
    )
    codes: list[int | None] = []
    for i, (slot, node) in enumerate(zip(slots, nodes)):
        shares = heap.shares(pointers[i]) if i in pointers else {}
        is_it = d.either(shares.get(heap.incoming, FALSE), d.both(born, picked_among(state, shares, picked)))
        codes.append(slot and encode(state, slot, node, is_it))
    # The scenarios that lose sight of the caller's allocation add nothing to those that follow it.
    followed = d.either(was_absent, d.negate(d.among(heap.incoming.status, (ABSENT,))))
    status = status_code(state, d.ite(born, chosen.status, heap.incoming.status))
    return Ending(d.both(where, followed), codes, status, born, chosen.origin)


def number_origins(
    d: Diagrams, ends: Sequence[Ending], otherwise: int, shared: Alarm | Group | None = None
) -> tuple[list[Alarm | Group], list[int]]:
    """The origins of what may be born, and for each end the number of the one that is."""
    born = [d.ite(d.both(end.where, end.born), end.origin, FALSE) for end in ends]
    origins: list[Alarm | Group] = [d.value[leaf] for leaf in d.leaves(*born) if leaf != FALSE]
    if isinstance(shared, Group):
        shared.members += origins
        return [shared], [FALSE] * len(ends)
    if len(origins) > _MOST_ORIGINS or not origins:
        return [Group(origins)], [FALSE] * len(ends)
    numbers = {origin: d.leaf(i) for i, origin in enumerate(origins)}
    codes = [d.map(None, lambda origin: numbers.get(origin, FALSE), node) for node in born]
    return origins, [d.ite(end.born, code, otherwise) for end, code in zip(ends, codes)]


def spell(
    d: Diagrams, layout: Layout, slots: Sequence[Slot | None], moment: int, end: Ending
) -> dict[int, int]:
    bits = layout.status.spell(d, moment, end.status)
    for slot, code in sorted(
        (slot, code) for slot, code in zip(slots, end.codes) if slot and code is not None
    ):
        bits |= slot.spell(d, moment, code)
    return bits


def divide_variables(
    state: State, layout: Layout, roots: list[int], most: int
) -> tuple[dict[int, Term], set[int]]:
    """The variables that a caller will work out for itself, and those that it does not see."""
    meaning = state.integers.meaning
    outer = {variable for variable, term in meaning.items() if term.outer}
    if outer:
        relevant = [state.d.support(*roots), state.d.support(*(where for where, _ in state.heap.alarms))]
        ranked = list(dict.fromkeys(variable for support in relevant for variable in sorted(support & outer)))
        outer = set(ranked[:most])
    hidden = set(range(layout.first_free_variable, state.integers.next_variable)) - outer
    return {variable: meaning[variable] for variable in sorted(outer)}, hidden


def group_alarms(state: State, hidden: set[int], groups: dict[int, Group]) -> dict[int, Group]:
    cache: dict[int, int] = {}
    for where, item in state.heap.alarms:
        groups.setdefault(state.d.exists(where, hidden, cache), Group()).members.append(item)
    return groups


def solve_outcome(d: Diagrams, layout: Layout, relation: int, slots: Sequence[Slot | None]) -> Outcome:
    variables = [v for slot in sorted(filter(None, slots), reverse=True) for v in slot.variables(AFTER)]
    returns, functions = solve(d, relation, variables)

    def code(slot: Slot) -> int:
        bits = [d.restrict(functions[variable], returns) for variable in slot.variables(AFTER)]
        return d.tree(bits, [d.leaf(number) for number in range(slot.codes)])

    route, status, origin, *outputs = [slot and code(slot) for slot in slots]
    assert route is not None and status is not None and origin is not None
    pointers = [node for node, slot in zip(outputs, layout.outputs) if node is not None and is_pointer(slot)]
    telling = d.support(returns, status, *pointers)
    affected = [
        i
        for i, slot in enumerate(layout.inputs)
        if slot and is_pointer(slot) and telling & {*slot.variables(BEFORE)}
    ]
    # ABSENT is status 0.
    bears = d.compose(status, layout.status.spell(d, BEFORE, FALSE)) != FALSE
    choices = sorted(
        d.support(route, status, origin, *filter(None, outputs)) & {v - AFTER + NEXT for v in variables}
    )
    return Outcome(returns, outputs, status, origin, route, choices, frozenset(affected), bears)
