"""The lifetimes of a function's buffers at each decision of a pass, on one time axis."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from memlab.analysis.flow import reach
from memlab.analysis.lanes import RECEIVED, Call, Lifetime, Lifetimes
from memlab.ir import Op, Value
from memlab.semantics import STACK
from memlab.widgets.session.progress import ALWAYS, Progress, Span

_FOLLOWED_CALLS = 8  # the largest of a function; the others change only when their callee is done


class Phase(NamedTuple):
    """A lane as it is during a span of decisions. A lane's phases do not overlap.

    `adds_bytes` is false on the stack, for a slot, and while a lane's givers still count by themselves.
    """

    lane: Lifetime
    span: Span
    adds_bytes: bool


class LanePhases:
    """`ops` is the axis: the ops after the pass, and in their old places those that it erased or moved.

    Each time in a lane's `frees` shows only during `op_spans[time]`. `of_callee` gives the phases of a
    called function, or None if those are not to be followed.
    """

    def __init__(
        self,
        progress: Progress,
        function: Op,
        before: Lifetimes,
        after: Lifetimes,
        of_callee: Callable[[Op], LanePhases | None],
    ) -> None:
        self._progress = progress
        self._function = function
        self._last_peak = after.peak
        self.ops: list[Op] = []
        old_times, new_times = self._merge_axes(before.ops, after.ops)
        self.op_spans = [progress.span(op) for op in self.ops]
        self._old = {lane.value.id: _retimed(lane, old_times) for lane in before.lanes}
        self._new = {lane.value.id: _retimed(lane, new_times) for lane in after.lanes}
        self.lanes = sorted(self._lane_phases(), key=lambda phase: phase.lane.start)
        self.slots = [self._slot(lane, new_times) for lane in after.slots]
        old_calls = sorted(before.calls, key=lambda call: -call.size)
        self.calls = [
            (c._replace(time=new_times[c.time]), Span(since=self._done_with(c))) for c in after.calls
        ]
        for rank, call in enumerate(old_calls):
            callee = of_callee(call.callee) if rank < _FOLLOWED_CALLS else None
            self.calls += self._call_phases(call._replace(time=old_times[call.time]), callee)

    def _call_phases(self, call: Call, callee: LanePhases | None) -> Iterator[tuple[Call, Span]]:
        """Until the callee is done, a call rises and falls with the callee's peak."""
        done = self._done_with(call)
        changes = [
            (decision, peak)
            for decision, peak in (callee._estimates if callee else [(-1, 0)])
            if decision < done
        ]
        for (since, peak), (until, _) in pairwise([*changes, (done, 0)]):
            yield call._replace(size=max(call.size + peak - changes[0][1], 0)), Span(since, until)

    def _done_with(self, call: Call) -> int:
        """The decision from which a callee counts as it does after the pass."""
        return self._progress.last_within.get(call.callee.id, self._progress.last)

    def _merge_axes(self, old: Sequence[Op], new: Sequence[Op]) -> tuple[list[int], list[int]]:
        """Fill `ops`, and give the place there of each old time and of each new one."""
        moved = self._progress.moved_at
        staying = {op.id for op in old if op.id not in moved}.intersection(op.id for op in new)
        new_times: list[int] = []
        old_times: list[int] = []

        def add_what_went() -> None:
            while len(old_times) < len(old) and old[len(old_times)].id not in staying:
                self.ops.append(old[len(old_times)])
                old_times.append(len(self.ops) - 1)

        for op in new:
            if op.id in staying:
                add_what_went()
                if len(old_times) < len(old) and old[len(old_times)].id == op.id:
                    old_times.append(len(self.ops))
            new_times.append(len(self.ops))
            self.ops.append(op)
        add_what_went()
        return old_times + [len(self.ops) - 1] * (len(old) - len(old_times)), new_times

    def _slot(self, lane: Lifetime, times: Sequence[int]) -> Phase:
        return Phase(_retimed(lane, times), self.op_spans[times[lane.start]], False)

    def _decisions(self, key: int) -> list[int]:
        """Those that edit the allocation or a free of a buffer or, failing that, that name it."""
        lanes = [lane for side in (self._old, self._new) if (lane := side.get(key))]
        ops = [self.ops[time] for lane in lanes for time in lane.frees]
        edits = self._progress.editing([*ops, *(lane.value.op for lane in lanes if lane.value.op)])
        return edits or self._progress.naming(lanes[0].value)

    @cached_property
    def _settled_at(self) -> dict[int, int]:
        """When each lane takes its last shape. Lanes that hand buffers to each other do so together."""
        origins = self._progress.after.analysis.origins(self._function)
        neighbours: dict[Value, list[Value]] = {}
        for source, target, kind, _ in origins.flow.edges:
            if kind != "clone":
                neighbours.setdefault(source, []).append(target)
                neighbours.setdefault(target, []).append(source)
        settled = {key: max(self._decisions(key), default=-1) for key in self._old | self._new}
        waiting = {lane.value for lane in self._new.values() if lane.allocator == RECEIVED}
        while waiting:
            family = set(reach([waiting.pop()], lambda value: neighbours.get(value, [])))
            waiting -= family
            keys = [value.id for value in family if value.id in settled]
            last = max(settled[key] for key in keys)
            settled.update({key: last for key in keys if not _ends_by_itself(self._new.get(key))})
        return {key: self._progress.last if decision < 0 else decision for key, decision in settled.items()}

    def _absorbed(self, lane: Lifetime) -> Iterator[tuple[int, Lifetime]]:
        """The lanes whose allocations go because they take this buffer's memory, each with its decision."""
        for decision in self._progress.naming(lane.value):
            for value in self._progress.steps[decision].values:
                other = self._old.get(value.id)
                if other and other is not lane and value.id not in self._new and other.allocator != RECEIVED:
                    yield decision, other

    def _shapes(self, key: int) -> Iterator[tuple[int, Lifetime | None, bool]]:
        """Each shape that a lane takes: from which decision on, the shape, and whether its bytes count."""
        old, new, settled = self._old.get(key), self._new.get(key), self._settled_at[key]
        if old and new:
            frees = sorted({*old.frees, *new.frees})
            yield -1, old._replace(frees=frees), True
            for decision, other in self._absorbed(old):
                end = max(old.end, other.end)
                yield decision, old._replace(needed=other.needed, end=end, frees=other.frees), True
                settled = max(settled, decision)
        elif old:
            yield -1, old, True
        elif new:
            born = self._progress.editing([new.value.op] if new.value.op else []) or self._decisions(key)
            yield min(born, default=settled), new, new.allocator != RECEIVED
        yield settled, new, True

    def _lane_phases(self) -> Iterator[Phase]:
        for key in self._old | self._new:
            old, new = self._old.get(key), self._new.get(key)
            if old and new and old[1:] == new[1:]:
                yield Phase(new, ALWAYS, new.allocator != STACK)
                continue
            for (since, lane, counts), (until, *_) in pairwise([*self._shapes(key), (None, None, False)]):
                if lane and since is not None and since != until:
                    yield Phase(lane, Span(since, until), counts and lane.allocator != STACK)

    @cached_property
    def _estimates(self) -> list[tuple[int, int]]:
        """The peak before the first decision, as of decision -1, and each decision that changes it."""
        import numpy as np

        counted = [(phase.lane.counted, phase.span) for phase in self.lanes if phase.adds_bytes]
        counted += [(each, span) for call, span in self.calls for each in call.counted(len(self.ops) - 1)]
        changes: dict[int, list[tuple[int, int, int]]] = {-1: []}
        for (start, end, size), (since, until) in counted:
            changes.setdefault(since, []).append((start, end, size))
            if until is not None:
                changes.setdefault(until, []).append((start, end, -size))
        fits = sum(size for (_, _, size), _ in counted) < 2**63
        live = np.zeros(len(self.ops), dtype=np.int64 if fits else object)
        estimates: list[tuple[int, int]] = []
        for decision in sorted(changes):
            for start, end, change in changes[decision]:
                live[start : end + 1] += change
            peak = int(live.max(initial=0))
            if not estimates or estimates[-1][1] != peak:
                estimates.append((decision, peak))
        return estimates

    @property
    def peaks(self) -> list[tuple[int, str]]:
        """At each decision, the peak in bytes and its sign. Until the last, no program bears it out."""
        changes, peaks = dict(self._estimates), []
        peak = changes[-1]
        for decision in range(self._progress.last):
            peak = changes.get(decision, peak)
            peaks.append((peak, self._last_peak.sign_of_estimate))
        return [*peaks, (self._last_peak.bytes, self._last_peak.sign)]


def _ends_by_itself(lane: Lifetime | None) -> bool:
    """Whether it is an allocation that is held until its own free, and so waits for no other lane."""
    return lane is not None and lane.allocator != RECEIVED and lane.end in lane.frees


def _retimed(lane: Lifetime, times: Sequence[int]) -> Lifetime:
    return lane._replace(
        start=times[lane.start],
        needed=times[lane.needed],
        end=times[lane.end],
        counted_from=lane.counted_from and times[lane.counted_from],
        frees=[times[time] for time in lane.frees],
        uses=[times[time] for time in lane.uses],
    )
