"""The reducer's search: try rewrites in batches, and keep as many of those that work as work together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from memlab.contracts import Role
from memlab.diagnose.editing import Draft, Inapplicable, Rewrite, blocks_of
from memlab.diagnose.reduction_goals import Goal
from memlab.diagnose.rewrites import FAMILIES
from memlab.ir import Op
from memlab.ir.memory import collector_paused
from memlab.program import Program

# A batch holds about this many ops, so that a success is soon built upon while the program is large.
_OPS_PER_BATCH = 2000


def weight(program: Program) -> int:
    """Every accepted rewrite lowers this, so the search ends."""
    total = 0
    for op in program.module.walk():
        is_constant = program.contracts.effects(op).role is Role.CONSTANT
        total += (6 if is_constant else 10) + len(op.operands) + len(op.results)
        total += bool(op.attributes) + op.properties.count("alignment") + op.properties.count("_attrs")
        total += sum(10 + len(block.args) for block in blocks_of(op))
    return total


def _fingerprint(op: Op) -> tuple[object, ...]:
    """Constants count by their value, because a rewrite makes them anew each time."""
    uses = [v.op.properties if v.op and v.op.name == "arith.constant" else v.id for v in op.operands]
    own = op.properties if op.name == "arith.constant" else op.id
    arguments = [argument.id for block in blocks_of(op) for argument in block.args]
    return (
        own,
        op.properties,
        op.attributes,
        len(op.results),
        *uses,
        *arguments,
        *(b.id for b in op.successors),
    )


class Shrinker:
    """`history` ends with the best program so far, whenever the search is stopped."""

    def __init__(self, program: Program, goal: Goal, on_batch: Callable[[Program, int], object]) -> None:
        self.history = [program]
        self._goal = goal
        self._on_batch = on_batch
        self._weight = weight(program)
        self._seen: set[int] = set()

    @property
    def best(self) -> Program:
        return self.history[-1]

    def run(self, first: Sequence[Rewrite] = ()) -> None:
        self._try_all(iter(first))
        idle = position = 0
        while idle < len(FAMILIES):
            before = self._weight
            self._try_all(FAMILIES[position](Draft(self.best.module, self.best.contracts)))
            idle = 0 if self._weight < before else idle + 1
            position = (position + 1) % len(FAMILIES)

    def _try_all(self, rewrites: Iterator[Rewrite]) -> None:
        while True:
            width = max(1, min(self._goal.width, _OPS_PER_BATCH * 14 // self._weight))
            candidates = ((rewrite, self._candidate(self.best, rewrite)) for rewrite in rewrites)
            batch = list(islice(((r, c) for r, c in candidates if c and self._is_promising(c)), width))
            if not batch:
                return
            verdicts = self._test([candidate for _, candidate in batch])
            self._combine(
                sorted((pair for pair, ok in zip(batch, verdicts) if ok), key=lambda p: weight(p[1]))
            )

    def _combine(self, good: list[tuple[Rewrite, Program]]) -> None:
        """Pile the rewrites up. Where the pile stops working, leave one out and go on from there."""
        if good:
            self._accept(good[0][1])
        rest = [rewrite for rewrite, _ in good[1:]]
        while rest:
            pile: list[tuple[int, Program]] = []
            for position, rewrite in enumerate(rest):
                below = pile[-1][1] if pile else self.best
                candidate = self._candidate(below, rewrite)
                if candidate and weight(candidate) < weight(below):
                    pile.append((position, candidate))
            if not pile:
                return
            verdicts = self._test([candidate for _, candidate in pile])
            height = max((i + 1 for i, ok in enumerate(verdicts) if ok), default=0)
            if height:
                self._accept(pile[height - 1][1])
            rest = rest[pile[height][0] + 1 :] if height < len(pile) else []

    def _candidate(self, program: Program, rewrite: Rewrite) -> Program | None:
        with collector_paused():
            draft = Draft(program.module, program.contracts)
            try:
                rewrite(draft)
                draft.commit()
            except Inapplicable:
                return None
        return Program(draft.module, program.contracts, program.tool)

    def _is_promising(self, candidate: Program) -> bool:
        """Smaller, and not tried before."""
        if weight(candidate) >= self._weight:
            return False
        key = hash(tuple(map(_fingerprint, candidate.module.walk())))
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _test(self, candidates: Sequence[Program]) -> list[bool]:
        self._on_batch(self.best, len(candidates))
        return self._goal.holds(candidates)

    def _accept(self, program: Program) -> None:
        self._weight = weight(program)
        self.history.append(program)
