"""How far a pass has come at each of its decisions.

A pass edits its program all at once, so there is no program for a single decision. Instead, each difference
between the stages before and after is put down to the decision that made it. A pane draws both sides of a
difference once, each with its `Span`, and the browser shows the side that holds.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from memlab.ir import Op, Value
from memlab.passes.framework.steps import Step
from memlab.program import Program
from memlab.trace import COUNTS, counts_of


class Span(NamedTuple):
    """Something holds from decision `since` on, until decision `until` ends it. Decisions count from 0."""

    since: int = -1
    until: int | None = None


ALWAYS = Span()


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
            for node in (step.op, *step.values):
                self._naming.setdefault(node.id, []).append(i)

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
