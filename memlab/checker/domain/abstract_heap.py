"""The heap of all runs at once: which allocation each pointer is, and what has become of each.

A status is a diagram over the conditions of the program, so branches need no copy of the heap. Where
following every allocation would cost too much, a new variable picks one to follow and the rest become
ABSENT. Every check covers all values of that variable, so each allocation is followed in some scenario.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from memlab.checker.domain.alarms import ESCAPE, Alarm, AlarmGroup
from memlab.checker.structure.statuses import ABSENT, DEAD, EXPOSED, EXPOSED_STACK, KEPT, LENT
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams
from memlab.checker.symbolic.integers import Integers
from memlab.interpreter.records.faults import DOUBLE_FREE, INVALID_FREE, USE_AFTER_FREE
from memlab.ir import Op
from memlab.semantics import STACK
from memlab.semantics.dialects import llvm

_NOT_OWNED = (ABSENT, DEAD, LENT, STACK, EXPOSED_STACK, KEPT)

# The marks of pointers: to an allocation made here, to the one that the caller follows, to one that is
# not followed, and to memory that is no one's to free here (entry arguments and globals).
LOCAL, INCOMING, OTHER, FOREIGN = 2, 4, 8, 16
POINTER = LOCAL | INCOMING | OTHER | FOREIGN
# The shift of an allocation's aligned pointer, if that need not be its allocated one.
ALIGNED = "aligned"
_MOST_POOLS = 4
# The fast path puts off a pointer's shares, whose cost grows with the square of its history. Counting that
# work brings compaction on while the history is still short.
_WORK_PUT_OFF = 50


class Pool:
    """The record of one allocation or, after a merge, of whichever of several a variable picks.

    `origin` is a diagram of the alarms to raise if it leaks. `merged` is the pool that took over, with the
    condition on which it stands for this one, and `is_union` says that this one took over from others.
    """

    __slots__ = ("is_union", "merged", "origin", "status", "watchers")

    def __init__(self, status: int, origin: int) -> None:
        self.status = status
        self.origin = origin
        self.is_union = False
        self.merged: tuple[Pool, int] | None = None
        self.watchers: list[int] | None = []  # pointers known to be intact; None once it may be dead

    def stands_for(self, other: Pool) -> bool:
        """Whether the other has been merged into this one."""
        while self.is_union and other.merged and other is not self:
            other = other.merged[0]
        return other is self


class Pointer(NamedTuple):
    """Equal pointers are equal addresses. `shift` is a number of bytes, or stands for an unknown one."""

    mark: int
    pool: Pool | None
    shift: Hashable = 0


# What lowered code has in place of a global's allocated pointer, and tests for.
OF_A_GLOBAL = Pointer(FOREIGN, None, llvm.ALLOCATED_POINTER_OF_GLOBALS)
Shares = dict[Pool, int]


class AbstractHeap:
    """Pointers, statuses and conditions are diagrams. `incoming` is the allocation that a caller follows."""

    def __init__(self, integers: Integers) -> None:
        self.d: Diagrams = integers.diagrams
        self.integers = integers
        self.alarms: list[tuple[int, Alarm | AlarmGroup]] = []
        self.incoming = Pool(self.d.leaf(ABSENT), FALSE)
        self.on_change: Callable[[Pool], None] = lambda _: None
        self._pools: list[Pool] = []
        self._shares: dict[int, Shares] = {}
        self._intact: dict[int, bool] = {}
        self._parents: dict[int, list[int]] = {}

    def alarm(self, where: int, item: Alarm | AlarmGroup) -> None:
        if where != FALSE:
            self.alarms.append((where, item))

    def pointer(self, mark: int, pool: Pool | None = None, shift: Hashable = 0) -> int:
        return self.d.leaf(Pointer(mark, pool, shift), mark)

    def unknown_pointer(self, mark: int = FOREIGN) -> int:
        """A pointer that is not known to equal any other."""
        return self.pointer(mark, None, object())

    def allocate(self, status: int, origin: int, may_be_dead: bool = False) -> int:
        pool = Pool(status, origin)
        self._pools.append(pool)
        self.on_change(pool)
        if may_be_dead:
            pool.watchers = None
        return self.pointer(LOCAL, pool)

    def marked(self, pointer: int, marks: int) -> int:
        """The condition on which the pointer has one of these marks."""
        if not self.d.marks[pointer] & marks:
            return FALSE
        return self.d.map(("marked", marks), lambda p: type(p) is Pointer and p.mark & marks > 0, pointer)

    def shifted(self, pointer: int, amount: Hashable) -> int:
        def move(p: object) -> int:
            if not isinstance(p, Pointer):
                return self.d.leaf(p)
            exact = isinstance(p.shift, int) and isinstance(amount, int)
            total: Any = p.shift
            shift = (
                total + amount if exact else amount if total == 0 and amount == ALIGNED else (total, amount)
            )
            return self.pointer(p.mark, p.pool, shift)

        return pointer if amount == 0 else self.d.map(("shift", amount), move, pointer)

    def unshifted(self, pointer: int) -> int:
        """The pointer to the start of the allocation, wherever that is a followed one."""

        def start(p: object) -> int:
            return self.pointer(p.mark, p.pool) if isinstance(p, Pointer) and p.pool else self.d.leaf(p)

        return self.d.map("unshifted", start, pointer)

    def shares(self, pointer: int) -> Shares:
        """The pools that the pointer may be in, each with its condition. This may merge pools."""
        d = self.d
        if not d.marks[pointer] & (LOCAL | INCOMING):
            return {}
        found = self._shares.get(pointer)
        if found is None and pointer in d.value:
            found = {d.value[pointer].pool: TRUE}
        elif found is None:
            low, high = self.all_shares((d.low[pointer], d.high[pointer]))
            test = d.test(pointer)
            found = {pool: d.ite(test, high.get(pool, FALSE), low.get(pool, FALSE)) for pool in low | high}
            found = {pool: where for pool, where in found.items() if where}
            if len(found) > _MOST_POOLS:
                self.merge([pool for pool in found if pool is not self.incoming])
        for pool in found:
            if pool.merged:
                found = self._after_merges(found)
                break
        self._shares[pointer] = found
        return found

    def all_shares(self, pointers: Sequence[int]) -> list[Shares]:
        for pointer in pointers:
            self.shares(pointer)  # all merges must come first
        return [self.shares(pointer) for pointer in pointers]

    def total_shares(self, pointers: Sequence[int]) -> Shares:
        """For each pool, the condition on which any of these pointers is in it."""
        return self.sum(share for shares in self.all_shares(pointers) for share in shares.items())

    def sum(self, shares: Iterable[tuple[Pool, int]]) -> Shares:
        total: Shares = {}
        for pool, where in shares:
            total[pool] = self.d.either(total.get(pool, FALSE), where)
        return total

    def _after_merges(self, shares: Shares) -> Shares:
        def follow(pool: Pool, where: int) -> tuple[Pool, int]:
            while pool.merged:
                pool, chosen = pool.merged
                where = self.d.both(where, chosen)
            return pool, where

        return self.sum([follow(pool, where) for pool, where in shares.items()])

    def choose(self, pools: Sequence[Pool], or_none: bool = False) -> tuple[Pool, list[int]]:
        """A pool that is one of these, as new variables decide, and the condition on which it is each."""
        d = self.d
        options = [*pools, Pool(d.leaf(ABSENT), FALSE)] if or_none else pools
        bits = self.integers.bits(len(options))
        chosen = Pool(d.tree(bits, [p.status for p in options]), d.tree(bits, [p.origin for p in options]))
        number = d.tree(bits, [d.leaf(i) for i in range(len(options))])
        return chosen, [d.among(number, (i,)) for i in range(len(pools))]

    def merge(self, pools: list[Pool]) -> Pool:
        """Replace the pools by one, which follows just one of them in each scenario."""
        merged, conditions = self.choose(pools)
        merged.is_union, merged.watchers = True, None
        self._pools.append(merged)
        self.on_change(merged)
        for pool, chosen in zip(pools, conditions):
            pool.merged = (merged, chosen)
            self.on_change(pool)
            self.suspect(pool)
        return merged

    @property
    def pools(self) -> list[Pool]:
        return [pool for pool in self._pools if not pool.merged]

    def suspect(self, pool: Pool) -> None:
        """Note that the pool may be dead, so that later uses of pointers into it are checked."""
        work, pool.watchers = pool.watchers or [], None
        while work:
            pointer = work.pop()
            self._intact[pointer] = False
            work += self._parents.pop(pointer, ())

    def _is_intact(self, pointer: int) -> bool:
        """Whether the pointer is certainly in no dead local pool. This is the fast path for most uses."""
        d = self.d
        if not d.marks[pointer] & LOCAL:
            return True
        if pointer not in self._intact:
            if pointer in d.value:
                watchers = d.value[pointer].pool.watchers
                if intact := watchers is not None:
                    watchers.append(pointer)
            elif intact := self._is_intact(d.low[pointer]) and self._is_intact(d.high[pointer]):
                d.spend(_WORK_PUT_OFF)
                for child in (d.low[pointer], d.high[pointer]):
                    self._parents.setdefault(child, []).append(pointer)
            self._intact[pointer] = intact
        return self._intact[pointer]

    def having(self, pointer: int, statuses: tuple[str, ...]) -> int:
        """Where the pointer's allocation has one of these statuses."""
        d = self.d
        return d.any(
            [d.both(at, d.among(pool.status, statuses)) for pool, at in self.shares(pointer).items()]
        )

    def dead(self, pointer: int) -> int:
        if not self._is_intact(pointer):
            return self.having(pointer, (DEAD,))
        passed = self.marked(pointer, INCOMING)
        return passed and self.d.both(passed, self.d.among(self.incoming.status, (DEAD,)))

    def use(self, pointer: int, where: int, op: Op) -> None:
        if dead := self.dead(pointer):
            self.alarm(self.d.both(where, dead), Alarm(USE_AFTER_FREE, op))

    def free(self, entries: Sequence[tuple[int, int]], allocators: tuple[str, ...], op: Op) -> None:
        """Free the allocation of each (pointer, condition) pair, but once only if several name it."""
        d = self.d
        possible = [d.among(where, (1, "either")) if d.marks[where] else where for _, where in entries]
        pointers = [d.restrict(pointer, where) for (pointer, _), where in zip(entries, possible)]
        for pointer, where in zip(pointers, possible):
            self.alarm(d.both(where, self.marked(pointer, FOREIGN)), Alarm(INVALID_FREE, op))
        parts = zip(self.all_shares(pointers), entries)
        freed = self.sum(
            [(pool, d.both(at, where)) for shares, (_, where) in parts for pool, at in shares.items()]
        )
        for pool, vague in freed.items():
            where = self.integers.decide(vague)
            if wrong := d.both(where, d.negate(d.among(pool.status, (ABSENT, *allocators)))):
                for kind, statuses in ((DOUBLE_FREE, (DEAD,)), (ESCAPE, (EXPOSED, KEPT))):
                    self.alarm(d.both(wrong, d.among(pool.status, statuses)), Alarm(kind, op))
                invalid = d.negate(d.among(pool.status, (DEAD, EXPOSED, KEPT)))
                self.alarm(d.both(wrong, invalid), Alarm(INVALID_FREE, op))
            self._change(pool, where, _freed)
            self.suspect(pool)

    def end_scope(self, pointers: Sequence[int], where: int, op: Op) -> None:
        for pool, at in self.total_shares(pointers).items():
            exposed = self.d.both(at, self.d.among(pool.status, (EXPOSED_STACK,)))
            self.alarm(self.d.both(where, exposed), Alarm(ESCAPE, op))
            self._change(pool, self.d.both(where, at), _out_of_scope)
            self.suspect(pool)

    def expose(self, pointer: int, where: int, op: Op, kept: bool = False) -> None:
        """Note that something untracked now refers to the allocation, and may use it at any time."""
        self.use(pointer, where, op)
        for pool, at in self.shares(pointer).items():
            self._change(pool, self.d.both(where, at), _kept if kept else _exposed)

    def _change(self, pool: Pool, where: int, change: Callable[[str], str]) -> None:
        d = self.d
        self.set_status(pool, where, d.map(change, lambda s: d.leaf(change(s)), pool.status))

    def set_status(self, pool: Pool, where: int, status: int) -> None:
        pool.status = self.d.ite(where, status, pool.status)
        self.on_change(pool)

    def report_leaks(self, where: int, kept: Shares) -> None:
        """Raise an alarm for each allocation made here that is still owned and not among `kept`."""
        d = self.d
        for pool in self.pools:
            if lost := d.both(d.both(owned_in(d, pool.status), d.negate(kept.get(pool, FALSE))), where):
                origins = (
                    [pool.origin] if pool.origin in d.value else d.leaves(d.ite(lost, pool.origin, FALSE))
                )
                self.alarms += [(lost, d.value[origin]) for origin in origins if origin != FALSE]


def owned_in(d: Diagrams, status: int) -> int:
    """The condition on which an allocation with this status has yet to be freed."""
    return d.negate(d.among(status, _NOT_OWNED))


def _freed(status: str) -> str:
    return status if status in (ABSENT, STACK, EXPOSED_STACK) else DEAD


def _out_of_scope(status: str) -> str:
    return DEAD if status in (STACK, EXPOSED_STACK) else status


def _exposed(status: str) -> str:
    if status in (ABSENT, DEAD, KEPT):
        return status
    return EXPOSED_STACK if status in _NOT_OWNED else EXPOSED


def _kept(status: str) -> str:
    return KEPT if _exposed(status) == EXPOSED else _exposed(status)
