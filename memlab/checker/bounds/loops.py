"""The values that a loop carries. Its body is walked once, and what they are is worked out afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from memlab.checker.bounds.paths import ASSUMED, LOOP, Carried, Deferred, Invariant, Path, Trips
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    ANY,
    AT_LEAST_ZERO,
    CHOICE,
    LARGEST_SIZE,
    TRUE,
    WRAPPED,
    Atom,
    Formula,
    Polynomial,
    Rewriter,
    Term,
    all_of,
    any_of,
    at_most,
    atoms_of,
    fits,
    high,
    low,
    signed_range,
)
from memlab.checker.bounds.values import Shape
from memlab.ir import Value

_MOST_GUESSES = 40
_LARGEST_ALIGNMENT = 1 << 16  # the room around an aligned pointer is known only to within this


class Edge(NamedTuple):
    path: Path
    values: Sequence[Any]


class _Slot(NamedTuple):
    """One carried number: the value at `position`, or the number `part` of that value's shape."""

    atom: Carried
    first: Term
    position: int
    part: int | None


class LoopHead:
    """Gives `arguments` unknown values and moves the state to the head. `close` then says what they are."""

    def __init__(self, state: State, arguments: Sequence[Value], first: Sequence[Any], trips: Trips) -> None:
        self.state, self.trips = state, trips
        self.steps: list[int] = []  # of its counters
        self._entry = state.path
        self._slots: list[_Slot] = []
        self.values = [self._carry(*item) for item in enumerate(zip(arguments, first))]
        self.path = state.path = Path(state.path, TRUE, LOOP)
        state.bind(arguments, self.values)

    def _carry(self, position: int, pair: tuple[Value, Any]) -> Any:
        def slot(first: Term, part: int | None, least: int, most: int, bits: int) -> Term:
            self._slots.append(_Slot(Carried(least, most, bits), first, position, part))
            return self._slots[-1].atom.term

        type_, first = pair[0].type, pair[1]
        if isinstance(first, int | Polynomial) and (bits := type_.integer_bits) > 1:
            return slot(self.state.wrap(first, bits), None, *signed_range(bits), bits)
        if not isinstance(first, Shape) or (type_.shaped.shape is None and not type_.is_resource):
            return None
        declared = type_.shaped.shape or ()
        is_fixed = [size is not None for size in declared]
        is_fixed += [not type_.is_buffer] * (len(first.numbers) - len(declared))
        ranges = [(0, LARGEST_SIZE)] * len(declared) + [signed_range(64)] * len(first.numbers)
        parts = enumerate(zip(first.numbers, is_fixed, ranges))
        return first.with_numbers([n if fixed else slot(n, i, *span, 64) for i, (n, fixed, span) in parts])

    def close(self, edges: Sequence[Edge]) -> None:
        """`edges` are those that go back to the head."""
        following = {
            slot: [_number(edge.values[slot.position], slot.part) for edge in edges] for slot in self._slots
        }
        changing = self._find_constants(following)
        settle = _settling({})
        nexts: dict[_Slot, list[Term]] = {}
        for slot in changing:
            terms = [settle.term(term) for term in following[slot] if term is not None]
            if len(terms) == len(edges):
                nexts[slot] = terms
                self._find_step(slot, terms, edges)
        if not self.trips.is_counted:
            ways = (
                (step.fact for step in edge.path.since(self.path) if step.kind != ASSUMED) for edge in edges
            )
            self.trips.repeats = any_of(map(all_of, ways))
        for claim in dict.fromkeys(list(self._guesses(nexts, edges))[:_MOST_GUESSES]):
            self._add(self._invariant(claim, nexts, edges), self.state.guesses)

    def _add(self, invariant: Invariant, kept: list[Invariant]) -> None:
        kept.append(invariant)
        self.path.invariants = [*self.path.invariants, invariant]

    def _find_constants(self, following: dict[_Slot, list[Term | None]]) -> list[_Slot]:
        """Settles the numbers that keep their first values if all of them do, and gives the others."""
        constant = [slot for slot in self._slots if None not in following[slot]]
        while True:
            rewriter = _settling({slot.atom: slot.first for slot in constant})
            kept = [
                s
                for s in constant
                if all(rewriter.term(t or 0) == rewriter.term(s.first) for t in following[s])
            ]
            if len(kept) == len(constant):
                break
            constant = kept
        for slot in constant:
            slot.atom.closed_form = slot.first
        return [slot for slot in self._slots if slot.atom.closed_form is None]

    def _find_step(self, slot: _Slot, terms: list[Term], edges: Sequence[Edge]) -> None:
        step = terms[0] - slot.atom.term
        if all(term == terms[0] for term in terms) and self._is_outer(step):
            slot.atom.closed_form = slot.first + step * self.trips.term
            self.steps += [step] if isinstance(step, int) else []
            checks = [(edge.path, fits(terms[0], slot.atom.bits)) for edge in edges]
            slot.atom.no_overflow = Invariant(fits(slot.atom.closed_form, slot.atom.bits), checks)
            self._add(slot.atom.no_overflow, self.state.invariants)

    def _is_outer(self, term: Term) -> bool:
        return all(atom.born < self.trips.born for atom in atoms_of(term))

    def _tests(self, edge: Edge) -> Iterator[Formula]:
        """The comparisons on the way round, without their wrap-around."""
        unwrap = Rewriter(_unwrapped)
        for step in edge.path.since(self.path):
            for fact in step.fact.conjuncts if step.kind != ASSUMED else ():
                yield from map(unwrap.formula, fact.operands if fact.kind == ANY else [fact])

    def _guesses(self, nexts: dict[_Slot, list[Term]], edges: Sequence[Edge]) -> Iterator[Formula]:
        for slot, terms in nexts.items():
            number, first = slot.atom.term, slot.first
            if slot.atom.closed_form is None:
                if slot.part is not None and 0 < high(first) - low(first) < _LARGEST_ALIGNMENT:
                    yield from (at_most(low(first), number), at_most(number, high(first)))
                yield from (at_most(first, number), at_most(number, first), at_most(0, number))
                steps = {1, *self.steps}
                yield from (at_most(number, first + self.trips.term * step) for step in sorted(steps))
                yield at_most(first - self.trips.term, number)
                if first in (0, 1):  # it may switch between two buffers
                    yield at_most(number, 1)
                yield from self._bounds_of_remainders(slot, terms)
        own = {slot.atom for slot in nexts}
        for test in (test for edge in edges for test in self._tests(edge) if test.kind == AT_LEAST_ZERO):
            inner = {atom for atom in atoms_of(test) if atom.born >= self.trips.born}
            if inner and inner <= own:
                yield from (at_most(0, test.operands[0] + slack) for slack in (0, 1, 2))

    def _bounds_of_remainders(self, slot: _Slot, terms: list[Term]) -> Iterator[Formula]:
        """A cursor that is reset or reduced stays below the number that it is divided by or compared with."""
        for atom in atoms_of(*terms, deep=True):
            for operand in atom.operands if atom.kind != WRAPPED else ():
                if isinstance(operand, Formula):
                    tests = (Rewriter(_unwrapped).formula(part) for part in (*operand.conjuncts, ~operand))
                    for test in (test for test in tests if test.kind == AT_LEAST_ZERO):
                        if all(a is slot.atom or a.born < self.trips.born for a in atoms_of(test)):
                            yield from (at_most(0, test.operands[0] + slack) for slack in (0, 1))
                elif self._is_outer(operand):
                    yield from (at_most(slot.atom.term, operand - slack) for slack in (1, 0))

    def _invariant(self, claim: Formula, nexts: dict[_Slot, list[Term]], edges: Sequence[Edge]) -> Invariant:
        def with_values(values: dict[Atom, Term]) -> Formula:
            return Rewriter(lambda atom: values.get(atom, atom.term)).formula(claim)

        checks = [(self._entry, with_values({self.trips: 0, **{slot.atom: slot.first for slot in nexts}}))]
        for number, edge in enumerate(edges):
            self.state.path = edge.path
            later: dict[Atom, Term] = {
                slot.atom: self.state.wrap(terms[number], slot.atom.bits) for slot, terms in nexts.items()
            }
            checks.append((edge.path, with_values({self.trips: self.trips.term + 1, **later})))
        return Invariant(claim, checks)

    @property
    def has_unknowns(self) -> bool:
        """Whether some number is known only by the invariants."""
        return any(
            slot.atom.closed_form is None or (slot.part is not None and slot.atom.no_overflow)
            for slot in self._slots
        )

    def results(self, count: Term) -> list[Any]:
        """The values after this many trips."""
        final: dict[Atom, Term] = {
            slot.atom: Rewriter(lambda atom: count if atom is self.trips else atom.term).term(form)
            for slot in self._slots
            if (form := slot.atom.closed_form) is not None
            and (slot.part is None or not slot.atom.no_overflow)
        }
        rewrite = Rewriter(lambda atom: final.get(atom, atom.term)).term
        return [
            value.with_numbers(list(map(rewrite, value.numbers)))
            if isinstance(value, Shape)
            else value and rewrite(value)
            for value in self.values
        ]


def _number(value: Any, part: int | None) -> Term | None:
    if part is None:
        return value if isinstance(value, int | Polynomial) else None
    return value.numbers[part] if isinstance(value, Shape) and part < len(value.numbers) else None


def _settling(assumed: dict[Atom, Term]) -> Rewriter:
    """Puts its first value in place of each carried number that is known, or assumed, never to change."""

    def first_value(atom: Atom) -> Term | None:
        if atom in assumed:
            return rewriter.term(assumed[atom])
        if isinstance(atom, Carried) and atom.closed_form is not None and atom.no_overflow is None:
            return rewriter.term(atom.closed_form)
        if isinstance(atom, Deferred) and atom.kind == CHOICE:
            a, b = map(rewriter.term, atom.operands[1:])
            return a if a == b else atom.term
        return atom.term if isinstance(atom, Deferred) else None

    rewriter = Rewriter(first_value)
    return rewriter


def _unwrapped(atom: Atom) -> Term | None:
    return Rewriter(_unwrapped).term(atom.operands[0]) if atom.kind == WRAPPED else atom.term
