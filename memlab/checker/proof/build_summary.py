"""Encodes the state at the end of a function or loop body, and makes the parts of a summary from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.checker.domain.alarms import ESCAPE, Alarm, AlarmGroup
from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.apply_summary import (
    ExitCodes,
    hidden_referents,
    picked_among,
    pointers_among,
    status_code,
)
from memlab.checker.proof.boundary_encoding import AFTER, BEFORE, NEXT, BitField, Boundary, encode, is_pointer
from memlab.checker.proof.relations import solve
from memlab.checker.structure.statuses import ABSENT, EXPOSED_STACK
from memlab.checker.symbolic.decision_diagrams import FALSE, Diagrams
from memlab.checker.symbolic.terms import Term
from memlab.checker.transfer.joins import Arrival
from memlab.ir import Op

_MOST_ORIGINS = 8


class EncodedExit(NamedTuple):
    """The codes of the values and of the followed allocation's status at the end of a body.

    `is_new` is the condition on which the body made that allocation, and `origin` is then its leak alarm.
    """

    where: int
    codes: list[int | None]
    status: int
    is_new: int
    origin: int


def encode_exit(
    state: AbstractState, boundary: Boundary, fields: Sequence[BitField | None], arrival: Arrival, op: Op
) -> EncodedExit:
    """Check for leaks and encode what leaves. If no allocation was followed on entry, pick a new one."""
    d, heap, where = state.d, state.heap, arrival.where
    stored = [pointer for table in state.shared_tables.values() for pointer in (table.cells or {}).values()]
    for pointer in [pointer for _, pointer in hidden_referents(state, fields, arrival)] + stored:
        heap.expose(pointer, where, op)
    nodes = [node and d.restrict(node, where) for node in arrival.nodes] or [None] * len(fields)
    pointers = pointers_among(fields, nodes)
    kept = heap.total_shares(list(pointers.values()))
    heap.report_leaks(where, kept)
    for pool in heap.pools:
        lost = d.both(d.among(pool.status, (EXPOSED_STACK,)), d.negate(kept.get(pool, FALSE)))
        heap.alarm(d.both(where, lost), Alarm(ESCAPE, op))

    pools = [pool for pool in kept if pool is not heap.incoming]
    chosen, conditions = heap.choose(pools, or_none=True)
    picked = dict(zip(pools, conditions))
    was_absent = boundary.status.read(d, [status == ABSENT for status in state.facts.statuses])
    is_picked = d.both(was_absent, picked_among(state, kept, picked))
    is_new = d.both(is_picked, d.negate(d.among(chosen.status, (ABSENT,))))
    codes: list[int | None] = []
    for i, (field, node) in enumerate(zip(fields, nodes)):
        shares = heap.shares(pointers[i]) if i in pointers else {}
        is_followed = d.either(
            shares.get(heap.incoming, FALSE), d.both(is_new, picked_among(state, shares, picked))
        )
        codes.append(field and encode(state, field, node, is_followed))
    # The scenarios that lose sight of the caller's allocation add nothing to those that follow it.
    followed = d.either(was_absent, d.negate(d.among(heap.incoming.status, (ABSENT,))))
    status = status_code(state, d.ite(is_new, chosen.status, heap.incoming.status))
    return EncodedExit(d.both(where, followed), codes, status, is_new, chosen.origin)


def number_origins(
    d: Diagrams, ends: Sequence[EncodedExit], otherwise: int, shared: Alarm | AlarmGroup | None = None
) -> tuple[list[Alarm | AlarmGroup], list[int]]:
    """List the leak alarms of the new allocations, and give each exit a diagram of indices into that list."""
    is_new = [d.ite(d.both(end.where, end.is_new), end.origin, FALSE) for end in ends]
    origins: list[Alarm | AlarmGroup] = [d.value[leaf] for leaf in d.leaves(*is_new) if leaf != FALSE]
    if isinstance(shared, AlarmGroup):
        shared.members += origins
        return [shared], [FALSE] * len(ends)
    if len(origins) > _MOST_ORIGINS or not origins:
        return [AlarmGroup(origins)], [FALSE] * len(ends)
    numbers = {origin: d.leaf(i) for i, origin in enumerate(origins)}
    codes = [d.map(None, lambda origin: numbers.get(origin, FALSE), node) for node in is_new]
    return origins, [d.ite(end.is_new, code, otherwise) for end, code in zip(ends, codes)]


def to_bits(
    d: Diagrams, boundary: Boundary, fields: Sequence[BitField | None], moment: int, end: EncodedExit
) -> dict[int, int]:
    bits = boundary.status.to_bits(d, moment, end.status)
    coded = [(field, code) for field, code in zip(fields, end.codes) if field and code is not None]
    for field, code in sorted(coded):
        bits |= field.to_bits(d, moment, code)
    return bits


def split_variables(
    state: AbstractState, boundary: Boundary, roots: list[int], most: int
) -> tuple[dict[int, Term], set[int]]:
    """Split the body's variables into comparisons that a caller evaluates, and ones to quantify away."""
    meaning = state.integers.meaning
    outer = {variable for variable, term in meaning.items() if term.outer}
    if outer:
        relevant = [state.d.support(*roots), state.d.support(*(where for where, _ in state.heap.alarms))]
        ranked = list(dict.fromkeys(variable for support in relevant for variable in sorted(support & outer)))
        outer = set(ranked[:most])
    hidden = set(range(boundary.first_free_variable, state.integers.next_variable)) - outer
    return {variable: meaning[variable] for variable in sorted(outer)}, hidden


def group_alarms(
    state: AbstractState, hidden: set[int], groups: dict[int, AlarmGroup]
) -> dict[int, AlarmGroup]:
    """Add the state's alarms to `groups`, keyed by their condition on the entry variables."""
    cache: dict[int, int] = {}
    for where, item in state.heap.alarms:
        groups.setdefault(state.d.exists(where, hidden, cache), AlarmGroup()).members.append(item)
    return groups


def solve_exit_codes(
    d: Diagrams, boundary: Boundary, relation: int, fields: Sequence[BitField | None]
) -> ExitCodes:
    """Turn a relation between entry and exit into one function of the entry for each exit field."""
    variables = [v for field in sorted(filter(None, fields), reverse=True) for v in field.variables(AFTER)]
    returns, functions = solve(d, relation, variables)

    def code(field: BitField) -> int:
        bits = [d.restrict(functions[variable], returns) for variable in field.variables(AFTER)]
        return d.tree(bits, [d.leaf(number) for number in range(field.codes)])

    route, status, origin, *outputs = [field and code(field) for field in fields]
    assert route is not None and status is not None and origin is not None
    pointers = [
        node for node, field in zip(outputs, boundary.outputs) if node is not None and is_pointer(field)
    ]
    decisive = d.support(returns, status, *pointers)
    inputs = [(i, field) for i, field in enumerate(boundary.inputs) if field and is_pointer(field)]
    affected = frozenset(i for i, field in inputs if decisive.intersection(field.variables(BEFORE)))
    # ABSENT is status 0.
    allocates = d.compose(status, boundary.status.to_bits(d, BEFORE, FALSE)) != FALSE
    mentioned = d.support(route, status, origin, *filter(None, outputs))
    choices = sorted(mentioned & {v - AFTER + NEXT for v in variables})
    return ExitCodes(returns, outputs, status, origin, route, choices, affected, allocates)
