"""The reducer's search: try rewrites in batches, and keep as many of those that work as work together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from random import Random
from typing import NamedTuple

from memlab.diagnose.reducing.goals import Goal
from memlab.diagnose.reducing.rewrites.draft import Draft, Inapplicable, Rewrite
from memlab.diagnose.reducing.rewrites.families import (
    BULK_FAMILIES,
    DETOURS,
    FAMILIES,
    FINE_FAMILIES,
    Family,
    decoration_count,
    has_long_data,
)
from memlab.ir import Block, Value
from memlab.ir.memory import collector_paused
from memlab.ir.nodes import new_id
from memlab.program import Program
from memlab.semantics import Role

# Weights are about twelve to a line.
_WEIGHT_OF_A_BATCH = 28_000  # so that a success is soon built upon while the program is large
_LARGE = 10_000
_LEAST_PATIENCE, _MOST_PATIENCE = 6, 60
_SMALL = 1000  # the fine rewrites are tried up to here
_TINY = 250  # not worth a search for another minimum
_MOST_GROWTH = 25
_DETOURS_AT_ONCE = 3
_EFFORT_PER_WEIGHT, _MOST_EFFORT = 30, 1500  # in cheap candidates


def weight(program: Program) -> int:
    """Roughly how long the program is to read. Every step of a descent lowers it, so the descent ends."""
    total = 0
    for op in program.module.walk():
        effects = program.contracts.effects(op)
        flow = effects.contract.regions
        total += (6 if effects.role is Role.CONSTANT else 10) + len(op.operands) + len(op.results)
        total += decoration_count(op) + has_long_data(op)
        # A fill is printed without its body, which would count for this much.
        total += -11 if op.name == "linalg.fill" else sum(10 + len(block.args) for block in op.blocks)
        if flow and (flow.kind == "while" or op.attr("cases")):
            total += 20
    return total


def _fingerprint(program: Program, first_new_id: int) -> int:
    """A hash of a program. New ops count by position, because each rewrite gives them new ids."""
    places: dict[Value | Block, int] = {}
    facts = []
    for op in program.module.walk():
        nodes: list[Value | Block] = [*op.blocks, *op.defined_values, *op.operands, *op.successors]
        own = op.id if op.id < first_new_id and op.name != "arith.constant" else op.name
        facts.append((own, op.properties, op.attributes, *(places.setdefault(n, len(places)) for n in nodes)))
    return hash(tuple(facts))


class _Candidate(NamedTuple):
    rewrite: Rewrite
    program: Program
    weight: int


class Shrinker:
    """`history` ends with the best program so far, whenever the search is stopped."""

    def __init__(self, program: Program, goal: Goal, on_batch: Callable[[Program, int], object]) -> None:
        self.history = [program]
        self._goal = goal
        self._on_batch = on_batch
        self._current, self._weight = program, weight(program)
        self._best_weight = self._weight
        self._seen: set[int] = set()
        self._first_new_id = new_id()
        self._effort = 0
        self._random = Random(0)
        # Families only read their draft, so they share it.
        self._survey = lru_cache(1)(lambda program: Draft(program.module, program.contracts))

    @property
    def best(self) -> Program:
        return self.history[-1]

    def run(self, first: Sequence[Rewrite] = ()) -> None:
        self._try_all(first)
        self._cut_down()
        self._descend()
        while self._is_worth_a_detour() and self._detour():
            self._descend()

    def _is_worth_a_detour(self) -> bool:
        """Whether effort is left. It grows with the program, and counts candidates so that results repeat."""
        deserved = min(_EFFORT_PER_WEIGHT * (self._best_weight - _TINY), _MOST_EFFORT)
        return self._best_weight <= _SMALL and self._effort < deserved

    def _cut_down(self) -> None:
        """While the program is large and each candidate slow, try only the rewrites that remove the most."""
        patience = _LEAST_PATIENCE
        while self._weight > _LARGE and patience <= _MOST_PATIENCE:
            if not any(self._cuts(family, patience) for family in BULK_FAMILIES):
                patience *= 3

    def _cuts(self, family: Family, patience: int) -> bool:
        """Whether one of the family's first rewrites has taken a good part of the program."""
        goal = 0.8 * self._weight
        self._try_all(takewhile(lambda _: self._weight > goal, islice(self._rewrites([family]), patience)))
        return self._weight <= goal

    def _descend(self) -> None:
        """Go on until no rewrite makes the program smaller."""
        while True:
            before = self._weight
            if before > _SMALL:
                for family in FAMILIES:
                    self._try_all(self._rewrites([family]))
                    if self._weight <= _SMALL:
                        break
            else:
                self._try_all(self._rewrites(FAMILIES))
                if self._weight == before:
                    self._try_all(self._rewrites(FINE_FAMILIES))
            if self._weight == before:
                return

    def _detour(self) -> bool:
        """Leave a local minimum by rewrites that do not shrink it. None of what was tried is tried again."""
        self._current, self._weight = self.best, self._best_weight
        bold, mild = list(self._rewrites(DETOURS)), list(self._rewrites([*FAMILIES, *FINE_FAMILIES]))
        rewrites = [*self._random.sample(bold, len(bold)), *self._random.sample(mild, len(mild))]
        batches = self._successes(rewrites, _MOST_GROWTH)
        return any(self._keep(good[:_DETOURS_AT_ONCE], _MOST_GROWTH) for good in batches)

    def _rewrites(self, families: Sequence[Family]) -> Iterator[Rewrite]:
        for family in families:
            yield from family(self._survey(self._current))

    def _try_all(self, rewrites: Iterable[Rewrite]) -> None:
        for good in self._successes(rewrites, 0):
            self._keep(sorted(good, key=lambda candidate: candidate.weight), 0)

    def _successes(self, rewrites: Iterable[Rewrite], growth: int) -> Iterator[list[_Candidate]]:
        """The candidates that meet the goal, batch by batch. Each batch starts from the current program."""
        made = (self._candidate(self._current, rewrite) for rewrite in rewrites)
        promising = (c for c in made if c and c.weight < self._weight + growth and self._is_new(c.program))
        while batch := list(
            islice(promising, max(1, min(self._goal.width, _WEIGHT_OF_A_BATCH // self._weight)))
        ):
            yield [candidate for candidate, holds in zip(batch, self._test(batch)) if holds]

    def _keep(self, good: list[_Candidate], growth: int) -> bool:
        """Apply as many of the rewrites together as still meet the goal, skipping each that breaks it."""
        first = next((i for i, candidate in enumerate(good) if self._accepts(candidate)), len(good))
        rest = [candidate.rewrite for candidate in good[first + 1 :]]
        while pile := self._pile(rest, growth):
            from_top = zip(range(len(pile), 0, -1), self._test(pile[::-1]))
            height = next((h for h, holds in from_top if holds and self._accepts(pile[h - 1])), 0)
            rest = rest[rest.index(pile[height].rewrite) + 1 :] if height < len(pile) else []
        return first < len(good)

    def _pile(self, rewrites: list[Rewrite], growth: int) -> list[_Candidate]:
        """The candidates that result from applying the first rewrite, the first two, and so on."""
        pile: list[_Candidate] = []
        program, limit = self._current, self._weight
        for rewrite in rewrites:
            if (candidate := self._candidate(program, rewrite)) and candidate.weight < limit + growth:
                pile.append(candidate)
                _, program, limit = candidate
        return pile

    def _candidate(self, program: Program, rewrite: Rewrite) -> _Candidate | None:
        with collector_paused():
            draft = Draft(program.module, program.contracts)
            try:
                rewrite(draft)
                draft.commit()
            except Inapplicable:
                return None
        rewritten = Program(draft.module, program.contracts, program.tool)
        return _Candidate(rewrite, rewritten, weight(rewritten))

    def _is_new(self, program: Program) -> bool:
        count = len(self._seen)
        self._seen.add(_fingerprint(program, self._first_new_id))
        return len(self._seen) > count

    def _test(self, candidates: Sequence[_Candidate]) -> Iterable[bool]:
        self._effort += len(candidates) * self._goal.cost
        self._on_batch(self.best, len(candidates))
        return self._goal.holds([candidate.program for candidate in candidates])

    def _accepts(self, candidate: _Candidate) -> bool:
        if not self._goal.admits(candidate.program):
            return False
        _, self._current, self._weight = candidate
        self._is_new(self._current)
        if self._weight < self._best_weight:
            self._best_weight = self._weight
            if len(self.history) > 1 and self._weight > _LARGE:  # or they would fill the memory
                self.history.pop()
            self.history.append(self._current)
        return True
