"""The order of work that runs beside the host, and the races between that work and the ends of buffers.

Work computes where it is launched. Its uses of buffers stay pending until the first wait that covers them,
which is the latest that its tokens allow. So one run meets every end that some schedule puts before a use.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from memlab.interpreter.records import faults
from memlab.interpreter.records.faults import Fault, Launch
from memlab.interpreter.records.values import Allocation, Buffer, Stop
from memlab.interpreter.records.work import Signal, Use, Work
from memlab.ir import Op, Value
from memlab.semantics import STACK

_MOST_KEPT = 10_000
_OWN_TAGS = "give each transfer a tag of its own, or wait for all that share one"


class FaultLog(Protocol):
    """What a schedule needs of the heap that holds it."""

    step: int
    calls: Any
    keep_going: bool

    def record(self, kind: str, message: str, op: Op, buffer: Buffer, calls: Any, /) -> Fault: ...
    def log_late_use(self, use: Use) -> None: ...


class Schedule:
    """`running` has the tasks under way, innermost last, and `history` the first work that was launched.

    `is_certain` says whether the run has followed everything so far. A race that is not certain, because
    something may have waited unseen, leaves its reason in `doubt`. `lent` are the queues that the function
    under way took over from its caller.
    """

    def __init__(self, heap: FaultLog, is_certain: Callable[[], bool]) -> None:
        self.running: list[Work] = []
        self.history: list[Work] = []
        self.doubt: Stop | None = None
        self.lent: list[Signal] = []
        self._heap, self._is_certain = heap, is_certain
        self._pending: dict[Allocation, list[Work]] = {}
        self._races: dict[Work, list[tuple[Fault, Use]]] = {}
        self._finished = 0
        self._possible_waits: dict[Allocation | None, tuple[int, Op]] = {}  # the latest for each tag

    def start(self, op: Op, after: list[Work], is_late: bool, is_eager: bool = False) -> None:
        work = Work(op, self._heap.step, after, is_late)
        work.is_eager = is_eager
        self.running.append(work)
        if len(self.history) < _MOST_KEPT:
            self.history.append(work)

    def finish(self) -> Work:
        work = self.running.pop()
        work.number = self._finished = self._finished + 1
        for allocation, use in work.uses.items():
            if not work.is_late and self.running:
                self.running[-1].uses.setdefault(allocation, use)
            elif work.is_late and allocation.ended is None:
                earlier = self._pending.setdefault(allocation, [])
                while earlier and (earlier[-1].wait or earlier[-1] in work.after):
                    earlier.pop()
                earlier.append(work)
        return work

    def note_use(self, op: Op, value: Value, buffer: Buffer, kind: str) -> None:
        if task := next((task for task in reversed(self.running) if not task.is_eager), None):
            task.uses.setdefault(buffer.allocation, Use(op, value, buffer, kind, self._heap.calls))

    def wait(self, op: Op, awaited: list[Work]) -> None:
        """A task that waits only orders its own later ops. The host's wait ends the work."""
        if self.running:
            task = self.running[-1]
            task.is_eager = task.is_eager and all(work.is_eager or self._has_ended(work) for work in awaited)
            task.after += awaited
            return
        unmarked, races = list(awaited), list[tuple[Fault, Use]]()
        while unmarked:
            work = unmarked.pop()
            if work.wait is None:
                work.wait, work.awaited = op, self._heap.step
                unmarked += work.after
                races += self._races.pop(work, ())
        self._land(races, op)
        if races and not self._heap.keep_going:
            raise Stop

    def may_wait(self, op: Op, tag: Allocation | None = None) -> None:
        """A wait on a DMA's tag ends no transfer that has another."""
        self._possible_waits[tag] = (self._finished, op)

    def end_run(self) -> None:
        """What nothing waits for runs last."""
        self._land([race for races in self._races.values() for race in races], None)
        self._races.clear()

    def _land(self, races: Iterable[tuple[Fault, Use]], wait: Op | None) -> None:
        for fault, use in races:
            fault.wait_op, fault.step = wait, self._heap.step
            self._heap.log_late_use(use)

    def note_end(self, allocation: Allocation, op: Op) -> None:
        """Record a fault if some use of the allocation is not ordered before its end."""
        late = (work for work in self._pending.pop(allocation, ()) if not self._has_ended(work))
        if (work := next(late, None)) is None:
            return
        use = work.uses[allocation]
        is_transfer = work.op.name.endswith(".dma_start")
        for tag, (finished, wait) in self._possible_waits.items():
            if work.number <= finished and (tag is None or tag in work.uses or not is_transfer):
                reason = f"{use.op.name} may still use {use.value!r} at its end, unless {wait.name} waits"
                remedy = _OWN_TAGS if tag else "say what that awaits in a contracts file"
                self.doubt = self.doubt or Stop(f"{reason} for it; {remedy}", wait)
                return
        if self._is_certain():
            self._record(work, use)

    def _record(self, work: Work, use: Use) -> None:
        ending = "its stack scope has ended" if use.buffer.allocation.allocator == STACK else "it is freed"
        subject = f"{use.op.name} starts here, and" if use.op is work.op else f"{use.op.name} in a task"
        message = f"{subject} may {use.kind} {use.value!r} after {ending}"
        fault = self._heap.record(faults.USE_AFTER_FREE, message, use.op, use.buffer, use.calls)
        if fault.work is None:
            fault.work = Launch(work.op, work.started)
            self._races.setdefault(work, []).append((fault, use))

    def _has_ended(self, work: Work) -> bool:
        """Whether the host, or a task under way, has waited for this work."""
        unseen = [earlier for task in self.running for earlier in task.after]
        seen = set(unseen)
        while unseen and not work.wait:
            later = unseen.pop()
            if later is work:
                return True
            if later.number > work.number:
                unseen += (earlier for earlier in later.after if earlier not in seen)
                seen.update(later.after)
        return work.wait is not None
