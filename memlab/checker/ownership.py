"""Who owns each buffer at each point of a function.

The function runs once on all inputs while a diary of its values and statuses is kept. Questions are
answered from the diary, so each costs little however long the function is.
"""

from __future__ import annotations

import copy
from bisect import bisect_right
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from memlab.checker.domain.abstract_heap import FOREIGN, Pool, Shares, owned_in
from memlab.checker.domain.state import AbstractState, Values
from memlab.checker.proof.summaries import Summaries
from memlab.checker.proof.symbolic_execution import Executor
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.structure.statuses import ABSENT, DEAD, LENT
from memlab.checker.symbolic.decision_diagrams import FALSE, Diagrams, Exhausted
from memlab.ir import I1, Block, Op, Value
from memlab.ir.memory import room_to_work
from memlab.semantics import Role
from memlab.semantics.flow import enclosing_function

if TYPE_CHECKING:
    import pandas as pd

OWNED, BORROWED, OWNED_IF, MAYBE, FREED = "owned", "borrowed", "owned-if", "maybe", "freed"
_WORK, _WORK_PER_OP = 200_000, 300
T = TypeVar("T")


class Holding(NamedTuple):
    """`state` is "owned", "borrowed", "freed", "owned-if" with the i1 `flag` that tells, or "maybe".

    Owned means that the function has yet to free the allocation or hand it on, under any of its names.
    """

    state: str
    flag: Value | None = None

    def __str__(self) -> str:
        return f"owned if {self.flag!r}" if self.flag else self.state


class Ownership:
    """A point is an op, for the moment before it runs, or a block, for its start."""

    def __init__(self, facts: ModuleFacts) -> None:
        self._facts = copy.copy(facts)
        self._facts.statuses = tuple(dict.fromkeys((*facts.statuses, LENT)))
        self._summaries = Summaries(self._facts, Diagrams())
        self._diaries: dict[Op, _Diary | None] = {}

    def __repr__(self) -> str:
        return f"<Ownership in {self._facts.module.source.name}>"

    def of(self, value: Value, point: Op | Block) -> Holding | None:
        """None if no run gets there with the value defined."""
        op, diary = self._locate(point)
        with room_to_work():
            return diary.holding(value, op) if diary else Holding(MAYBE)

    def states(self, value: Value, point: Op | Block) -> set[str]:
        """Which of owned, borrowed and freed the value's allocation may be, whichever name is to free it."""
        op, diary = self._locate(point)
        with room_to_work():
            return diary.states(value, op) if diary else {OWNED, BORROWED, FREED}

    def before(self, point: Op | Block) -> dict[Value, Holding]:
        """All the buffers that are in scope, in the order of their definitions."""
        op, diary = self._locate(point)
        regions = {outer.block.region for outer in (op, *op.ancestors()) if outer.parent}
        with room_to_work():
            visible = (value for value in (diary.buffers if diary else ()) if value.block.region in regions)
            return {value: held for value in visible if diary and (held := diary.holding(value, op))}

    def to_frame(self, function: Op) -> pd.DataFrame:
        """One row for each buffer operand of each op of a function."""
        import pandas as pd

        rows = [
            (op.line, op.name, repr(value), held.state, held.flag and repr(held.flag))
            for op in self._facts.ops[function]
            for value in op.operands
            if value.type.is_buffer and (held := self.of(value, op))
        ]
        return pd.DataFrame(rows, columns=["line", "op", "buffer", "state", "flag"])

    def _locate(self, point: Op | Block) -> tuple[Op, _Diary | None]:
        op = point if isinstance(point, Op) else point.ops[0] if point.ops else point.region.op
        function = enclosing_function(op, self._facts.contracts)
        if function not in self._diaries:
            self._diaries[function] = self._record(function) if function in self._facts.ops else None
        return op, self._diaries[function]

    def _record(self, function: Op) -> _Diary | None:
        """Three iterations show what a loop does with its buffers. Deep nests get one."""
        d = self._summaries.d
        for depth in (3, 1):
            d.fuel = _WORK + _WORK_PER_OP * self._facts.size
            with room_to_work(), suppress(Exhausted):
                return _Diary(function, self._summaries, depth)
        return None


class _Entry(NamedTuple):
    where: int
    node: int
    shares: Shares


class _Values(Values):
    def __init__(self, state: AbstractState, diary: _Diary) -> None:
        super().__init__(state)
        self._diary = diary

    def __setitem__(self, value: Value, node: int) -> None:
        super().__setitem__(value, node)
        self._diary.note_value(value, node)


class _Diary:
    def __init__(self, function: Op, summaries: Summaries, depth: int) -> None:
        state = self._state = AbstractState(summaries.facts, summaries.d)
        self.buffers: dict[Value, None] = {}
        self._clock = 0
        self._values: dict[Value, list[tuple[int, _Entry]]] = {}
        self._pools: dict[Pool, list[tuple[int, tuple[int, tuple[Pool, int] | None]]]] = {}
        self._merges_followed: dict[tuple[Pool, int], tuple[int, tuple[Pool, int]]] = {}
        self._visits: dict[Op, list[tuple[int, int]]] = {}
        self._guards = _guards(function, summaries.facts)
        state.frame.values = _Values(state, self)
        state.heap.on_change = self._note_pool
        for parameter in function.regions[0].blocks[0].args:
            lent = state.heap.allocate(state.d.leaf(LENT), FALSE) if parameter.type.is_buffer else None
            state.define_parameter(parameter, lent)
        Executor(state, summaries, depth, self).run_body(function)

    def note_value(self, value: Value, node: int) -> None:
        if value.type.is_buffer or value.type is I1:
            shares = self._state.heap.shares(node)
            self._values.setdefault(value, []).append((self._clock, _Entry(self._state.path, node, shares)))
        # The variables that follow pending work are none of the program's values.
        if value.type.is_buffer and (value.op is None or value in value.op.results):
            self.buffers[value] = None

    def _note_pool(self, pool: Pool) -> None:
        self._pools.setdefault(pool, []).append((self._clock, (pool.status, pool.merged)))

    def before(self, state: AbstractState, op: Op) -> None:
        if isinstance(state.frame.values, _Values):
            self._visits.setdefault(op, []).append((self._clock, state.path))
            self._clock += 1

    def holding(self, value: Value, op: Op) -> Holding | None:
        try:
            cases = self._all_cases(value, op)
            return self._judge(value, cases) if cases else None
        except Exhausted:
            return Holding(MAYBE)

    def states(self, value: Value, op: Op) -> set[str]:
        try:
            cases = self._all_cases(value, op)
        except Exhausted:
            return {OWNED, BORROWED, FREED}
        return {state for case in cases for state, where in zip((OWNED, BORROWED, FREED), case[1:]) if where}

    def _all_cases(self, value: Value, op: Op) -> list[tuple[int, int, int, int]]:
        """The cases of each visit to the op, or none if the value is not defined at each."""
        self._state.d.fuel = _WORK
        cases = [self._cases(value, time, path) for time, path in self._visits.get(op, ())]
        return [case for case in cases if case] if all(cases) else []

    def _cases(self, value: Value, time: int, path: int) -> tuple[int, int, int, int] | None:
        """The time, and where the value is owned, borrowed and freed."""
        d, entry = self._state.d, _as_of(self._values.get(value, []), time)
        if entry is None:
            return None
        owned, borrowed, freed = FALSE, self._state.heap.marked(entry.node, FOREIGN), FALSE
        if not self._dominates(value, entry, path):
            return None
        for share in entry.shares.items():
            status, at = self._status(share, time)
            owned = d.either(owned, d.both(at, owned_in(d, status)))
            freed = d.either(freed, d.both(at, d.among(status, (DEAD,))))
            rest = d.negate(d.either(owned_in(d, status), d.among(status, (ABSENT, DEAD))))
            borrowed = d.either(borrowed, d.both(at, rest))
        return time, d.both(path, owned), d.both(path, borrowed), d.both(path, freed)

    def _status(self, share: tuple[Pool, int], time: int) -> tuple[int, int]:
        """The status of the pool that a share has been merged into by then, and where it still holds.

        A long-lived buffer is merged again and again, so the search goes on from where it last ended.
        """
        last = self._merges_followed.get(share)
        pool, at = last[1] if last and last[0] <= time else share
        while (record := _as_of(self._pools[pool], time)) and record[1]:
            pool, at = record[1][0], self._state.d.both(at, record[1][1])
        assert record
        self._merges_followed[share] = time, (pool, at)
        return record[0], at

    def _dominates(self, value: Value, entry: _Entry, path: int) -> bool:
        d = self._state.d
        return value.block.is_entry or d.both(path, d.negate(entry.where)) == FALSE

    def _judge(self, value: Value, cases: list[tuple[int, int, int, int]]) -> Holding:
        d = self._state.d
        owned, borrowed, freed = (any(case[i] for case in cases) for i in (1, 2, 3))
        if not owned:
            return Holding(FREED if freed else BORROWED if borrowed else MAYBE)
        root = _viewed(value, self._state.facts)
        siblings = [*root.op.results, *root.op.operands] if root.op else root.block.args
        guards = self._guards.get(root, {})
        for flag in (candidate for candidate in (*siblings, *guards) if candidate.type is I1):
            entries = [_as_of(self._values.get(flag, []), case[0]) for case in cases]
            if flag not in siblings and not all(entries):
                continue
            pairs = [(entry.node, case) for entry, case in zip(entries, cases) if entry]
            # Where a pointer is not followed, nothing is known of its flag either.
            when_set = [(d.among(node, (1,)), d.among(node, (0,)), case) for node, case in pairs]
            if any(d.both(is_set, d.either(case[2], case[3])) for is_set, _, case in when_set):
                continue
            if not any(d.both(is_set, case[1]) for is_set, _, case in when_set):
                continue
            disowns = any(d.both(is_clear, case[1]) for _, is_clear, case in when_set)
            if (flag in guards and flag in siblings) if disowns else borrowed or freed:
                return Holding(OWNED_IF, flag)
        return Holding(MAYBE if borrowed or freed else OWNED)


def _as_of(history: list[tuple[int, T]], time: int) -> T | None:
    position = bisect_right(history, time, key=lambda record: record[0])
    return history[position - 1][1] if position else None


def _viewed(value: Value, facts: ModuleFacts) -> Value:
    while value.op and (views := dict(facts.contracts.effects(value.op).views)) and value.index in views:
        value = value.op.operands[views[value.index]]
    return value


def _guards(function: Op, facts: ModuleFacts) -> dict[Value, dict[Value, None]]:
    """Each buffer with the conditions of its frees. Such a flag may disown what another name owns."""
    pairs: list[tuple[Value, Value]] = []
    for op in facts.ops[function]:
        effects = facts.contracts.effects(op)
        if effects.role is Role.CONDITIONAL_FREE:
            pairs += zip(*op.segments()[:2])
        elif effects.frees and op.parent:
            pairs += [(op.operands[i], flag) for i in effects.frees for flag in op.parent.operands[:1]]
    guards: dict[Value, dict[Value, None]] = {}
    for buffer, flag in pairs:
        guards.setdefault(_viewed(buffer, facts), {})[flag] = None
    return guards
