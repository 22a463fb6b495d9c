"""Applies the summary of a function or loop to the state of its caller."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from memlab.checker.domain import buffer_cells, handles
from memlab.checker.domain.abstract_heap import Pool, Shares
from memlab.checker.domain.alarms import Alarm, AlarmGroup
from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.boundary_encoding import (
    AFTER,
    BEFORE,
    BitField,
    Boundary,
    decode,
    encode,
    is_pointer,
)
from memlab.checker.structure.statuses import ABSENT, DEAD, EXPOSED_STACK
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.terms import Input, Term
from memlab.checker.transfer.joins import Arrival
from memlab.ir import Op, Value
from memlab.semantics import STACK

_MOST_PATTERNS = 200


class ExitCodes(NamedTuple):
    """The encoded state on exit, as diagrams over the entry variables, the summary's tests and `choices`.

    `returns` is the condition on which there is an exit, and `choices` are variables that may have any value.
    `affected` are the inputs that may be freed, exposed or returned. `allocates` says that a new allocation
    may be returned.
    """

    returns: int
    outputs: Sequence[int | None]
    status: int
    origin: int
    route: int
    choices: Sequence[int]
    affected: frozenset[int]
    allocates: bool


class BodySummary(NamedTuple):
    """What a function or loop does with any one allocation, whatever its arguments are.

    `tests` has the comparisons of integer parameters that matter, and `numbers` the integer results that
    follow from parameters alone. `predicates` and `finals` are those of a `LoopPredicates`.
    """

    boundary: Boundary
    exit_codes: ExitCodes
    alarms: dict[int, AlarmGroup]
    origins: Sequence[Alarm | AlarmGroup]
    tests: dict[int, Term]
    numbers: dict[int, int | Term]
    predicates: Sequence[Term] = ()
    finals: Sequence[tuple[int, Value]] = ()


class SummaryCall:
    """A call, or an entry into a loop. Picks the allocation to follow and encodes the inputs in `bits`.

    `names` are the caller's values for the arguments. Without `may_allocate`, no new allocation is returned.
    """

    def __init__(
        self,
        state: AbstractState,
        boundary: Boundary,
        given: Arrival,
        names: Sequence[Value | None],
        op: Op,
        may_allocate: bool,
    ) -> None:
        d, heap = state.d, state.heap
        self._state, self._boundary, self._given, self._names, self._op = state, boundary, given, names, op
        buffer_cells.forget_shared(state, op)
        self._lent = _lend_handles(state, boundary, given, op)
        self._pointers = pointers_among(boundary.inputs, given.nodes)
        self._shares = dict(zip(self._pointers, heap.all_shares(list(self._pointers.values()))))
        pools = list(dict.fromkeys(pool for found in self._shares.values() for pool in found))
        chosen, conditions = heap.choose(pools, or_none=may_allocate or not pools)
        self._picked = dict(zip(pools, conditions))
        self._absent = d.among(chosen.status, (ABSENT,))
        self._is_followed = {
            i: d.both(d.negate(self._absent), picked_among(state, found, self._picked))
            for i, found in self._shares.items()
        }
        self.bits = boundary.status.to_bits(d, BEFORE, status_code(state, chosen.status))
        for i, field in enumerate(boundary.inputs):
            if field:
                code = encode(state, field, given.nodes[i], self._is_followed.get(i, FALSE))
                self.bits |= field.to_bits(d, BEFORE, code)

    def inputs(self) -> int:
        """A condition on the entry variables that holds for all inputs that can occur here."""
        d = self._state.d
        patterns = [(self._given.where, TRUE)]
        for variable, bit in self.bits.items():
            if len(patterns) > _MOST_PATTERNS:
                break
            sides = ((bit, d.node(variable)), (d.negate(bit), d.node(variable, TRUE, FALSE)))
            patterns = [
                (narrowed, d.both(pattern, literal))
                for where, pattern in patterns
                for side, literal in sides
                if (narrowed := d.both(where, side))
            ]
        return d.any([pattern for _, pattern in patterns])

    def finish(self, summary: BodySummary) -> tuple[Arrival, int]:
        """Apply the summary. Return the results, and a diagram of which exit is taken."""
        state, boundary, entered = self._state, self._boundary, self._given.where
        d, translate, exit_codes = state.d, state.integers.translate, summary.exit_codes
        bits = self.bits | {v: translate(term, self._argument) for v, term in summary.tests.items()}
        bits |= self._predicate_bits(summary) if summary.predicates else {}
        bits |= boundary.origin(len(summary.origins)).to_bits(d, BEFORE, FALSE)
        bits |= {variable: state.integers.condition() for variable in exit_codes.choices}
        here = partial(d.compose, conditions=bits, cache={})
        for where, group in summary.alarms.items():
            state.heap.alarm(d.both(entered, here(where)), group)
        state.path = d.both(entered, here(exit_codes.returns))
        followed = self._change_heap(summary, here)
        nodes: list[int | None] = []
        for i, (field, code) in enumerate(zip(boundary.outputs, exit_codes.outputs)):
            if field and code is not None:
                nodes.append(decode(state, field, d.restrict(here(code), state.path), followed))
            elif (number := summary.numbers.get(i)) is not None:
                nodes.append(d.leaf(number) if isinstance(number, int) else translate(number, self._argument))
            else:
                nodes.append(state.unknown(boundary.results[i]))
        if summary.predicates:
            self._constrain_results(summary, nodes, here)
        for pointer in self._lent:
            state.heap.use(pointer, entered, self._op)
        referents = [
            self._lent if self._lent and handles.can_refer(result) else () for result in boundary.results
        ]
        return Arrival(state.path, nodes, referents), here(exit_codes.route)

    def _predicate_bits(self, summary: BodySummary) -> dict[int, int]:
        """The predicates of a loop on entry, and in the unknown iteration that raises an alarm."""
        fields, translate, bits = self._boundary.predicates, self._state.integers.translate, {}
        at_alarm = partial(self._in_iteration, {})
        for field, term in zip(fields, summary.predicates):
            if all(
                unknown.source and unknown.source.value in self._boundary.names for unknown in term.unknowns()
            ):
                bits[field.variables(BEFORE)[0]] = translate(term, self._argument)
                bits[field.variables(AFTER)[0]] = translate(term, at_alarm)
        return bits

    def _constrain_results(
        self, summary: BodySummary, nodes: Sequence[int | None], here: Callable[[int], int]
    ) -> None:
        """Keep the runs in which the loop's last integers agree with the last values of its predicates."""
        state, d = self._state, self._state.d
        at_exit = partial(self._in_iteration, {name: nodes[position] for position, name in summary.finals})
        for term, code in zip(summary.predicates, summary.exit_codes.outputs[len(nodes) :]):
            is_wrong = d.differ(state.integers.translate(term, at_exit), here(code or FALSE))
            state.path = d.both(state.path, d.negate(is_wrong))

    def _in_iteration(self, carried: dict[Value, int | None], source: Input) -> int:
        """An input of a predicate, in the iteration that `carried` is about. What that lacks is unknown."""
        if source.indices is None:
            return self._argument(source)
        return carried.setdefault(source.value, self._state.unknown(source.value)) or FALSE

    def _argument(self, source: Input) -> int:
        position = self._boundary.names.index(source.value)
        name, node = self._names[position], self._given.nodes[position]
        if source.axis is not None and name:
            return self._state.size(name, source.axis)
        if source.axis is not None:
            return self._state.integers.unknown(64)
        return self._state.unknown(source.value) or FALSE if node is None else node

    def _change_heap(self, summary: BodySummary, here: Callable[[int], int]) -> int:
        """Give the followed allocation its new status, and return a pointer to it."""
        state, exit_codes = self._state, summary.exit_codes
        d, heap, statuses = state.d, state.heap, state.facts.statuses
        affected = [i for i in self._pointers if i in exit_codes.affected]
        status = d.map(("status of", statuses), lambda code: d.leaf(statuses[code]), here(exit_codes.status))
        touched = heap.sum([share for i in affected for share in self._shares[i].items()])
        _update_statuses(state, touched, self._picked, status)
        options = [
            (self._is_followed[i], heap.unshifted(self._pointers[i]))
            for i in affected
            if self._is_followed[i]
        ]
        if exit_codes.allocates:
            origin = d.map(None, lambda code: d.leaf(summary.origins[code]), here(exit_codes.origin))
            options.append(
                (self._absent, _add_allocation(state, d.both(state.path, self._absent), status, origin))
            )
        return state.select(options) if options else heap.unknown_pointer()


def pointers_among(fields: Sequence[BitField | None], nodes: Sequence[int | None]) -> dict[int, int]:
    return {i: node for i, node in enumerate(nodes) if is_pointer(fields[i]) and node is not None}


def picked_among(state: AbstractState, shares: Shares, picked: Shares) -> int:
    """The condition on which a pointer with these shares is in the pool that was picked."""
    return state.d.any([state.d.both(picked.get(pool, FALSE), where) for pool, where in shares.items()])


def status_code(state: AbstractState, status: int) -> int:
    statuses = state.facts.statuses
    return state.d.map(("code of", statuses), lambda name: state.d.leaf(statuses.index(name)), status)


def hidden_referents(
    state: AbstractState, fields: Sequence[BitField | None], given: Arrival
) -> list[tuple[int, int]]:
    """The position and pointer of each reference that no field carries."""
    found = [(i, pointer) for i, pointers in enumerate(given.referents) for pointer in pointers]
    loose = [(i, node) for i, node in enumerate(given.nodes) if node is not None and fields[i] is None]
    return found + [(i, node) for i, node in loose if state.d.marks[node]]


def _lend_handles(state: AbstractState, boundary: Boundary, given: Arrival, op: Op) -> tuple[int, ...]:
    """The pointers that handle arguments refer to. A summary does not track them, so they count as used.

    They are exposed if the use may come later: through memory, or by work that is left pending.
    """
    lent = []
    for i, pointer in hidden_referents(state, boundary.inputs, given):
        if state.facts.opaque or state.facts.pending or handles.is_storable(boundary.names[i]):
            state.heap.expose(pointer, given.where, op)
        else:
            lent.append(pointer)
    return handles.bounded(state, lent, op)


def _update_statuses(state: AbstractState, touched: dict[Pool, int], picked: Shares, status: int) -> None:
    """Give the followed allocation its new status. The others that the callee may change become ABSENT."""
    d = state.d
    for pool, where in touched.items():
        after = d.ite(d.both(picked[pool], d.negate(d.among(pool.status, (ABSENT,)))), status, d.leaf(ABSENT))
        state.heap.set_status(pool, d.both(state.path, where), after)
        if d.among(pool.status, (DEAD,)):
            state.heap.suspect(pool)


def _add_allocation(state: AbstractState, is_new: int, status: int, origin: int) -> int:
    d = state.d
    status = d.ite(is_new, status, d.leaf(ABSENT))
    pointer = state.heap.allocate(status, origin, may_be_dead=d.among(status, (DEAD,)) != FALSE)
    if d.among(status, (STACK, EXPOSED_STACK)):
        state.frame.stack.append(pointer)
    return pointer
