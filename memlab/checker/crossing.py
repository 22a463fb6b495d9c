"""Applies the summary of a function or loop to the state of its caller."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.checker import handles, memory
from memlab.checker.alarms import Alarm, Group
from memlab.checker.arrivals import Arrival
from memlab.checker.diagrams import FALSE
from memlab.checker.heap import ABSENT, DEAD, EXPOSED_STACK, Pool, Shares
from memlab.checker.slots import BEFORE, Layout, decode, encode, is_pointer
from memlab.checker.state import State
from memlab.checker.terms import Input, Term
from memlab.contracts import STACK
from memlab.ir import Op, Value


class Outcome(NamedTuple):
    """Diagrams over the entry variables, the summary's `tests`, and `choices` that may have any values.

    Each but `returns` gives a code. `affected` are the inputs that it may free, expose or give back, and
    `bears` says that it may come back with a new allocation.
    """

    returns: int
    outputs: Sequence[int | None]
    status: int
    origin: int
    route: int
    choices: Sequence[int]
    affected: frozenset[int]
    bears: bool


class Summary(NamedTuple):
    """What a function or loop does with any one allocation, whatever its arguments are.

    `tests` has the comparisons of integer parameters that matter, and `numbers` the integer results that
    follow from parameters alone.
    """

    layout: Layout
    outcome: Outcome
    alarms: dict[int, Group]
    origins: Sequence[Alarm | Group]
    tests: dict[int, Term]
    numbers: dict[int, int | Term]
    headers: int = 1


def cross(
    state: State, summary: Summary, given: Arrival, names: Sequence[Value | None], op: Op, header: int = FALSE
) -> tuple[Arrival, int]:
    """The results, and the number of the exit taken. `names` are the caller's for the values given."""
    d, heap, layout, outcome = state.d, state.heap, summary.layout, summary.outcome
    memory.forget_shared(state, op)
    lent = _lend_handles(state, layout, given, op)

    pointers = {
        i: node for i, node in enumerate(given.nodes) if is_pointer(layout.inputs[i]) and node is not None
    }
    shares = dict(zip(pointers, heap.all_shares(list(pointers.values()))))
    pools = list(dict.fromkeys(pool for found in shares.values() for pool in found))
    chosen, conditions = heap.choose(pools, or_none=outcome.bears or not pools)
    picked = dict(zip(pools, conditions))
    absent = d.among(chosen.status, (ABSENT,))
    is_it = {i: d.both(d.negate(absent), picked_among(state, found, picked)) for i, found in shares.items()}

    def argument(source: Input) -> int:
        position = layout.names.index(source.value)
        name, node = names[position], given.nodes[position]
        if source.axis is not None and name:
            return state.size(name, source.axis)
        return node if source.axis is None and node is not None else state.integers.unknown(64)

    bits = {variable: state.integers.translate(term, argument) for variable, term in summary.tests.items()}
    bits |= layout.status.spell(d, BEFORE, status_code(state, chosen.status))
    bits |= layout.route(summary.headers).spell(d, BEFORE, header)
    bits |= layout.origin(len(summary.origins)).spell(d, BEFORE, FALSE)
    for i, slot in enumerate(layout.inputs):
        if slot:
            bits |= slot.spell(d, BEFORE, encode(state, slot, given.nodes[i], is_it.get(i, FALSE)))
    bits |= {variable: state.integers.condition() for variable in outcome.choices}
    cache: dict[int, int] = {}

    def here(node: int) -> int:
        return d.compose(node, bits, cache)

    for where, group in summary.alarms.items():
        heap.alarm(d.both(given.where, here(where)), group)
    state.path = d.both(given.where, here(outcome.returns))

    it = FALSE
    if outcome.affected or outcome.bears:
        statuses = state.survey.statuses
        status = d.map(("status of", statuses), lambda code: d.leaf(statuses[code]), here(outcome.status))
        affected = [i for i in pointers if i in outcome.affected]
        _settle(state, heap.sum([share for i in affected for share in shares[i].items()]), picked, status)
        options = [(is_it[i], heap.unshifted(pointers[i])) for i in affected if is_it[i]]
        if outcome.bears:
            origin = d.map(object(), lambda code: d.leaf(summary.origins[code]), here(outcome.origin))
            options.append((absent, _adopt(state, d.both(state.path, absent), status, origin)))
        it = options[0][1] if options else heap.stranger()
        for where, pointer in options[1:]:
            it = d.ite(where, pointer, it)

    nodes: list[int | None] = []
    for i, (slot, code) in enumerate(zip(layout.outputs, outcome.outputs)):
        if slot and code is not None:
            nodes.append(decode(state, slot, here(code), it or heap.stranger()))
        elif (number := summary.numbers.get(i)) is not None:
            nodes.append(
                d.leaf(number) if isinstance(number, int) else state.integers.translate(number, argument)
            )
        else:
            nodes.append(state.unknown(layout.results[i]))
    for pointer in lent:
        heap.use(pointer, given.where, op)
    referents = [lent if lent and handles.can_refer(result) else () for result in layout.results]
    return Arrival(state.path, nodes, referents), here(outcome.route)


def picked_among(state: State, shares: Shares, picked: Shares) -> int:
    return state.d.any([state.d.both(picked.get(pool, FALSE), where) for pool, where in shares.items()])


def status_code(state: State, status: int) -> int:
    statuses = state.survey.statuses
    return state.d.map(("code of", statuses), lambda name: state.d.leaf(statuses.index(name)), status)


def hidden_referents(state: State, layout_slots: Sequence[object], given: Arrival) -> list[tuple[int, int]]:
    """The position and pointer of each reference that no slot carries."""
    found = [(i, pointer) for i, pointers in enumerate(given.referents) for pointer in pointers]
    loose = [(i, node) for i, node in enumerate(given.nodes) if node is not None and layout_slots[i] is None]
    return found + [(i, node) for i, node in loose if state.d.marks[node]]


def _lend_handles(state: State, layout: Layout, given: Arrival, op: Op) -> tuple[int, ...]:
    """The callee cannot tell that it has handles, so it is taken to use them until it ends."""
    lent = []
    for i, pointer in hidden_referents(state, layout.inputs, given):
        if state.survey.opaque or handles.is_raw(layout.names[i]):
            state.heap.expose(pointer, given.where, op)
        else:
            lent.append(pointer)
    return handles.bounded(state, lent, op)


def _settle(state: State, touched: dict[Pool, int], picked: Shares, status: int) -> None:
    """The allocation that was followed gets its new status. What became of the others is not known here."""
    d = state.d
    for pool, where in touched.items():
        after = d.ite(d.both(picked[pool], d.negate(d.among(pool.status, (ABSENT,)))), status, d.leaf(ABSENT))
        pool.status = d.ite(d.both(state.path, where), after, pool.status)
        if d.among(pool.status, (DEAD,)):
            state.heap.suspect(pool)


def _adopt(state: State, born: int, status: int, origin: int) -> int:
    d = state.d
    status = d.ite(born, status, d.leaf(ABSENT))
    pointer = state.heap.allocate(status, origin, may_be_dead=d.among(status, (DEAD,)) != FALSE)
    if d.among(status, (STACK, EXPOSED_STACK)):
        state.frame.stack.append(pointer)
    return pointer
