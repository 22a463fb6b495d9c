"""How far a pass has come at each of its decisions.

A pass edits its program all at once, so there is no program for a single decision. Instead, each difference
between the stages before and after is put down to the decision that made it. A pane draws both sides of a
difference once, each with its `Span`, and the browser shows the side that holds.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple, TypeVar

from memlab.ir import Op, Value
from memlab.passes.framework.rewriter import is_support
from memlab.passes.framework.steps import Step
from memlab.program import Program
from memlab.trace import COUNTS, counts_of


class Span(NamedTuple):
    """Something holds from decision `since` on, until decision `until` ends it. Decisions count from 0."""

    since: int = -1
    until: int | None = None

    def holds(self, decision: int | None) -> bool:
        """None stands for the whole pass."""
        if decision is None:
            return self.until is None
        return self.since <= decision and (self.until is None or decision < self.until)

    def meet(self, other: Span) -> Span | None:
        """When both hold, if ever."""
        since = max(self.since, other.since)
        until = min((end for end in (self.until, other.until) if end is not None), default=None)
        return Span(since, until) if until is None or since < until else None


ALWAYS = Span()
T = TypeVar("T")


def phases(whole: Span, things: Sequence[tuple[T, Span]]) -> Iterator[tuple[Span, list[T]]]:
    """`whole`, cut wherever one of the things comes or goes, each part with the things that hold in it."""
    if all(span == ALWAYS for _, span in things):
        yield whole, [thing for thing, _ in things]
        return
    ends = {end for _, span in things for end in span if end is not None and whole.holds(end)}
    starts = sorted({whole.since, *ends})
    for since, until in zip(starts, [*starts[1:], whole.until]):
        yield Span(since, until), [thing for thing, span in things if span.holds(since)]


class Progress:
    """`made_at`, `erased_at` and `moved_at` give the decision for the id of each op that was so treated."""

    def __init__(self, before: Program, after: Program, steps: Sequence[Step]) -> None:
        self.before, self.after, self.steps = before, after, steps
        self.last = len(steps) - 1
        self._old_ops = {op.id: op for op in before.module.walk()}
        self._new_ops = {op.id: op for op in after.module.walk()}
        created, erased, self.moved_at = (
            {op.id: i for i, step in enumerate(steps) for top in tops(step) for op in top.walk()}
            for tops in map(attrgetter, ("created", "erased", "moved"))
        )
        # What no decision accounts for is the clean-up at the end.
        self.made_at = {i: created.get(i, self.last) for i in self._new_ops if i not in self._old_ops}
        self.erased_at = {i: erased.get(i, self.last) for i in self._old_ops if i not in self._new_ops}
        self._naming: dict[int, list[int]] = {}
        for i, step in enumerate(steps):
            for key in (
                step.op.id,
                *(value.id for value in step.values),
                *(block.id for block in step.op.successors),
            ):
                self._naming.setdefault(key, []).append(i)

    @cached_property
    def last_within(self) -> dict[int, int]:
        """For the id of each op that has decisions inside it, such as a function, the last of those."""
        found = [self._old_ops.get(step.op.id) for step in self.steps]
        return {outer.id: i for i, op in enumerate(found) if op for outer in op.ancestors()}

    def naming(self, node: Op | Value) -> list[int]:
        """The decisions that are about an op, or whose sentences name a value."""
        return self._naming.get(node.id, [])

    def editing(self, ops: Iterable[Op]) -> list[int]:
        """The decisions that make, erase or move any of these ops."""
        edits = (self.made_at, self.erased_at, self.moved_at)
        return [decided[op.id] for op in ops for decided in edits if op.id in decided]

    def span(self, op: Op) -> Span:
        """When an op of either stage stands where it does in that stage."""
        if self._new_ops.get(op.id) is op:
            return Span(since=self.made_at.get(op.id, self.moved_at.get(op.id, -1)))
        return Span(until=self.erased_at.get(op.id, self.moved_at.get(op.id)))

    @cached_property
    def _values(self) -> tuple[dict[int, Value], dict[int, Value]]:
        """Those before and those after, by id."""
        return _values_of(self._old_ops.values()), _values_of(self._new_ops.values())

    def value_span(self, value: Value) -> Span:
        """When a value of either stage exists."""
        old, new = (value.id in side for side in self._values)
        if old and new:
            return ALWAYS
        owner = value.op or value.block.region.op
        decision = (self.made_at if new else self.erased_at).get(owner.id)
        if decision is None:  # a result or an argument that an op gained or lost
            decision = min(self._deciding_on(value), default=self.last)
        return Span(since=decision) if new else Span(until=decision)

    def _deciding_on(self, value: Value) -> list[int]:
        """The decisions that name a value, or are about its op or a branch to its block."""
        if value.op or value.block.is_entry:
            return self.naming(value) + self.naming(value.op or value.block.region.op)
        return self.naming(value) + self._naming.get(value.block.id, [])

    def changed_at(self, op: Op) -> int:
        """The decision that makes, erases or moves an op of either stage, or that rewrites it in place."""
        if edits := self.editing([op]):
            return edits[0]
        old, new = (
            {value.id: value for value in side[op.id].operands} for side in (self._old_ops, self._new_ops)
        )
        spans = [
            self.value_span(value) for key, value in (old | new).items() if key not in old or key not in new
        ]
        if ends := [span.until for span in spans if span.until is not None]:
            return min(ends)
        born = max((span.since for span in spans), default=-1)
        # A decision that only puts a free in front of the op is about it too, but leaves it as it is.
        rewriting = (i for i in self.naming(op) if i == born or all(map(is_support, self.steps[i].created)))
        return next((i for i in rewriting if i >= born), born if born >= 0 else self.last)

    def counts(self) -> dict[str, list[int]]:
        """Each of `Stage.counts` at each decision."""
        changes = {name: [0] * len(self.steps) for name in COUNTS}
        sides = (-1, self.before, self._old_ops, self.erased_at), (1, self.after, self._new_ops, self.made_at)
        for sign, program, ops, decided in sides:
            for op in ops.values():
                for name, count in counts_of(op, program.contracts):
                    decision = decided.get(op.id, (self.naming(op) or [self.last])[-1])
                    changes[name][decision] += sign * count
                    changes[name][0] += count if sign < 0 else 0
        return {name: list(accumulate(each)) for name, each in changes.items()}


def _values_of(ops: Collection[Op]) -> dict[int, Value]:
    values = [value for op in ops for block in op.blocks for value in block.args]
    return {value.id: value for value in (*values, *(result for op in ops for result in op.results))}
