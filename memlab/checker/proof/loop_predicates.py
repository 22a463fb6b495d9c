"""Follows the integers that a loop carries by a few comparisons of them, called predicates.

Each predicate is one more bit of the loop's state. The solver tells how the bits can change in an iteration.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.boundary_encoding import AFTER, BEFORE, NEXT, Boundary
from memlab.checker.proof.loop_inputs import define_captured, evaluate
from memlab.checker.proof.loop_memory import LoopWithMemory
from memlab.checker.proof.relations import relate
from memlab.checker.structure.control_graph import FlowLoop
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.feasibility import feasible
from memlab.checker.symbolic.terms import COMPARISONS, Input, Term, wrap
from memlab.checker.transfer.joins import Arrival
from memlab.ir import Value
from memlab.semantics.dialects import loop_of

FEW_TRIPS = "no loop makes 2**40 trips"
NO_OVERFLOW = "the step of a `for` loop is positive, and its 64-bit counter does not overflow"
_LONGEST_STEP, _FARTHEST = 1 << 16, 1 << 56


class _Carried(NamedTuple):
    """A carried integer, as diagrams: in this iteration, in the first, and in the next."""

    value: Value
    now: int
    first: int
    next: int


def _changing(value: Value) -> Input:
    """The source of a value that a caller cannot work out once for all iterations."""
    return Input(value, indices=())


class LoopPredicates:
    """Make it before the body runs, and call `choose` after. `terms` then has the predicates.

    Only a `LoopWithMemory` gets any: an unknown for each of its carried integers is put among the `inputs`.

    `finals` has, for the position of an integer result, the value that stands for it in the predicates.
    """

    def __init__(
        self, state: AbstractState, loop: FlowLoop, boundary: Boundary, inputs: list[int | None]
    ) -> None:
        self._state, self._loop, self._boundary = state, loop, boundary
        self._d, self._apply = state.d, state.integers.apply
        self._now: dict[Value, int] = {}
        self.terms: list[Term] = []
        self.finals: dict[int, Value] = {}
        self.step_bits: dict[int, int] = {}
        self.exit_bits: dict[int, int] = {}
        self._alarm_bits: dict[int, int] = {}
        self._formulas = loop.formulas if isinstance(loop, LoopWithMemory) else {}
        define_captured(state, loop, self._formulas)
        for position, value in enumerate(loop.carried if isinstance(loop, LoopWithMemory) else ()):
            if value.type.integer_bits and not boundary.inputs[position]:
                unknown = state.integers.unknown(value.type.integer_bits, _changing(value))
                self._now[value] = inputs[position] = unknown

    def choose(self, again: Arrival, left: Arrival, roots: Sequence[int], trusted: set[str] | None) -> int:
        """Pick the predicates that the roots need, and return the condition that ties them to their bits.

        With a set for `trusted`, assumptions about counters are made, and added to it.
        """
        d, integers, loop = self._d, self._state.integers, self._loop
        if not isinstance(loop, LoopWithMemory):
            return TRUE
        roots = [*roots, *(where for where, _ in self._state.heap.alarms)]
        carried = [
            _Carried(value, self._now[value], self._first(value), self._number(value, node, again.where))
            for value, node in zip(loop.carried, again.nodes)
            if value in self._now
        ]
        last = self._last_values(left)
        assumed = [] if trusted is None else [v for c in carried for v in self._assumed(c, trusted)]
        wanted = [*self._needed(carried, [*roots, *last.values()]), *self._of_results(last)]
        variables = list(dict.fromkeys(wanted))[: len(self._boundary.predicates)]
        following = {c.value: c.next for c in carried}
        ties = []
        for variable, field in zip(variables, self._boundary.predicates):
            self.terms.append(term := integers.meaning[variable])
            self.exit_bits[field.variables(AFTER)[0]] = self._evaluate(term, last)
            if self._is_of_carried(term):
                self.step_bits[field.variables(NEXT)[0]] = self._evaluate(term, following)
                self._alarm_bits[field.variables(AFTER)[0]] = d.node(field.variables(BEFORE)[0])
                ties.append(d.differ(d.node(field.variables(BEFORE)[0], TRUE, FALSE), d.node(variable)))
        mentioned = d.support(*roots, *ties, *self.step_bits.values(), *self.exit_bits.values())
        tied = feasible(integers, [*mentioned, *self._variables(self._of_bounds(carried))], assumed)
        for tie in ties:
            tied = d.both(tied, tie)
        return tied

    def at_alarm(self, where: int) -> int:
        """An alarm's condition, which also passes on the predicates of the iteration that raises it."""
        return relate(self._d, where, self._alarm_bits, ()) if self._alarm_bits else where

    def _last_values(self, left: Arrival) -> dict[Value, int]:
        """The integer results, each under the name of the carried value that it is the final form of."""
        last: dict[Value, int] = {}
        for position, (result, counterpart) in enumerate(zip(self._loop.results, self._loop.counterparts)):
            is_final_form = counterpart in self._now and counterpart not in last
            name = (
                counterpart if counterpart and is_final_form and counterpart.type is result.type else result
            )
            if result.type.integer_bits and not self._boundary.outputs[position] and name not in last:
                last[name] = self._number(result, left.nodes[position], left.where)
                self.finals[position] = name
        return last

    def _first(self, value: Value) -> int:
        if value in self._formulas:
            return evaluate(self._state, self._formulas[value])
        return self._state.integers.unknown(value.type.integer_bits, Input(value))

    def _number(self, value: Value, node: int | None, where: int) -> int:
        if node is None or self._d.marks[node]:
            return self._state.integers.unknown(value.type.integer_bits)
        return self._d.restrict(node, where)

    def _evaluate(self, term: Term, values: dict[Value, int]) -> int:
        """The term with these values in place of those of this iteration."""
        nodes = {unknown.source: self._d.leaf(unknown) for unknown in term.unknowns()}
        nodes |= {_changing(value): node for value, node in values.items()}
        return self._state.integers.translate(term, nodes.__getitem__)

    def _is_of_carried(self, term: Term) -> bool:
        """Whether it depends on carried integers, and otherwise only on parameters."""
        inner = [self._d.leaf(unknown) for unknown in term.unknowns() if not unknown.outer]
        return bool(inner) and set(self._now.values()).issuperset(inner)

    def _variables(self, conditions: Iterable[int]) -> list[int]:
        return [self._d.variable[node] for node in conditions if node > TRUE]

    def _needed(self, carried: list[_Carried], roots: Sequence[int]) -> list[int]:
        """The tests that the body makes, and then the comparisons that may be needed to predict them."""
        d, meaning = self._d, self._state.integers.meaning
        support = sorted(d.support(*roots, *(c.next for c in carried)))
        tests = [meaning[v] for v in support if v in meaning and meaning[v].name in COMPARISONS]
        tests = [term for term in tests if self._is_of_carried(term)]
        tested = {d.leaf(unknown) for term in tests for unknown in term.unknowns()}
        flags = [c for c in carried if _is_flag(self._state, c)]
        counters = [c for c in carried if c not in flags and c.now in tested]
        orders = ["eq", "slt", *({"ult"} & {term.name for term in tests})]
        earlier = {c.next: c.now for c in counters}
        found = [self._apply(term.name, term.bits, *self._sides(term)) for term in tests]
        found += [test for flag in flags for test in self._cases(flag)]
        for term in tests:
            a, b = self._sides(term)
            if a in earlier or b in earlier:  # a test at the end of an iteration tells about the next
                found.append(self._apply(term.name, term.bits, earlier.get(a, a), earlier.get(b, b)))
            elif any(d.leaf(unknown) == c.now for unknown in term.unknowns() for c in counters):
                found += [self._apply(name, term.bits, a, b) for name in orders]
        found += self._of_counters(counters, orders)
        return [v for v in self._variables(found) if self._is_of_carried(meaning[v])]

    def _sides(self, term: Term) -> list[int]:
        return [self._d.leaf(operand) for operand in term.operands]

    def _cases(self, flag: _Carried) -> list[int]:
        options = [leaf for leaf in self._d.leaves(flag.first, flag.next) if leaf != flag.now]
        return [self._apply("eq", flag.value.type.integer_bits, flag.now, leaf) for leaf in options]

    def _of_counters(self, counters: list[_Carried], orders: Sequence[str]) -> Iterator[int]:
        """Where each counter is beside its start, which values it skips, and which others keep its pace."""
        for counter in counters:
            bits, step = counter.value.type.integer_bits, self._step(counter)
            yield from (self._apply(name, bits, counter.now, counter.first) for name in orders)
            if isinstance(step, int) and abs(step) > 1:
                yield self._is_on_a_step(counter, step)
        for one, other in combinations(counters, 2):
            a, b = self._step(one), self._step(other)
            if isinstance(a, int) and isinstance(b, int) and one.value.type is other.value.type:
                bits, leaf = one.value.type.integer_bits, self._d.leaf
                moved = [self._apply("sub", bits, c.now, c.first) for c in (one, other)]
                scaled = [self._apply("mul", bits, x, leaf(k)) for x, k in zip(moved, (b, a))]
                yield self._apply("eq", bits, *scaled)

    def _of_bounds(self, carried: list[_Carried]) -> Iterator[int]:
        """Whether a counter ever meets a parameter that it is compared with. The caller can tell these."""
        for counter in carried:
            bounds: dict[int, None] = {}
            for sides in map(self._sides, self.terms):
                others = [side for side in sides if side != counter.now and counter.now in sides]
                bounds |= {side: None for side in others if getattr(self._d.value[side], "outer", False)}
            bits, step = counter.value.type.integer_bits, self._step(counter)
            yield from (self._apply("slt", bits, *pair) for pair in combinations(list(bounds)[:3], 2))
            if isinstance(step, int) and abs(step) > 1:
                yield from (self._is_on_a_step(counter._replace(now=bound), step) for bound in bounds)

    def _of_results(self, last: dict[Value, int]) -> Iterator[int]:
        """A result that is not carried is compared with the constants that it may be."""
        for value, node in last.items():
            if value not in self._now:
                bits = value.type.integer_bits
                result = self._state.integers.unknown(bits, _changing(value))
                constants = [leaf for leaf in self._d.leaves(node) if isinstance(self._d.value[leaf], int)]
                yield from self._variables(self._apply("eq", bits, result, leaf) for leaf in constants)

    def _step(self, counter: _Carried) -> int | Term | None:
        """What every iteration adds, if that is always the same."""
        now, term = self._d.value[counter.now], self._d.value.get(counter.next)
        if not isinstance(term, Term) or len(self._loop.headers) > 1 or term.name not in ("add", "sub"):
            return None
        a, b = term.operands[::-1] if term.name == "add" and term.operands[1] is now else term.operands
        if a is not now:
            return None
        if isinstance(b, int):
            return b if term.name == "add" else wrap(-b, term.bits)
        return b if term.name == "add" and b.outer else None

    def _distance(self, counter: _Carried, step: int) -> int:
        ends = (counter.now, counter.first) if step > 0 else (counter.first, counter.now)
        return self._apply("sub", counter.value.type.integer_bits, *ends)

    def _is_on_a_step(self, counter: _Carried, step: int) -> int:
        bits = counter.value.type.integer_bits
        rest = self._apply("remu", bits, self._distance(counter, step), self._d.leaf(wrap(abs(step), bits)))
        return self._apply("eq", bits, rest, FALSE)

    def _assumed(self, counter: _Carried, trusted: set[str]) -> list[int]:
        """The comparisons of a 64-bit counter that always hold, given what is added to `trusted`."""
        d, step, value, found = self._d, self._step(counter), counter.value, []
        if step is None or value.type.integer_bits != 64:
            return []
        if isinstance(step, int) and abs(step) <= _LONGEST_STEP:
            trusted.add(FEW_TRIPS)
            found.append(self._apply("ult", 64, self._distance(counter, step), d.leaf(_FARTHEST)))
            found += [self._is_on_a_step(counter, step)] if abs(step) > 1 else []
        loop = value in value.block.args[:1] and value.block.is_entry and loop_of(value.block.region.op)
        if loop and (isinstance(step, Term) or (step > 1 and not isinstance(d.value[counter.first], int))):
            trusted.add(NO_OVERFLOW)
            found.append(self._apply("ult" if loop.is_unsigned else "slt", 64, counter.now, counter.next))
        return self._variables(found)


def _is_flag(state: AbstractState, carried: _Carried) -> bool:
    """Whether an iteration only keeps it, or sets it to a constant or a parameter."""
    values = [state.d.value[leaf] for leaf in state.d.leaves(carried.next) if leaf != carried.now]
    return all(isinstance(value, int) or value.outer for value in values)
