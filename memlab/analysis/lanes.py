"""The lifetimes of a function's allocations, side by side, and the bytes that they add up to."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from memlab.analysis.peaks import Peak, Share, bounded, totals
from memlab.display import counted
from memlab.ir import Op, Value
from memlab.semantics import STACK

if TYPE_CHECKING:
    import pandas as pd

FREED, RETURNED, HANDED_OVER, NEVER_FREED = "freed", "returned", "handed over", "never freed"
SCOPED = "ends with its scope"
EACH_ITERATION = " ×n"  # the note on a buffer of which a loop leaks one each time round
RECEIVED = "received"  # in place of an allocator, for a value that buffers are handed over to


class Lifetime(NamedTuple):
    """Times are positions in `Lifetimes.ops`, and every span includes both its ends."""

    value: Value
    allocator: str
    size: int | None  # in bytes; None if only a run can tell
    start: int
    needed: int  # its last use under any name
    end: int
    fate: str
    frees: Sequence[int] = ()
    uses: Sequence[int] = ()
    offset: int | None = None  # of a slot within its arena
    note: str = ""
    counted_from: int = 0  # before then, a received buffer is counted in the lane that it comes from

    @property
    def counted(self) -> tuple[int, int, int]:
        """The first and last time at which it adds to the live bytes, and how much."""
        return max(self.start, self.counted_from), self.end, self.size or 0

    @property
    def is_generated(self) -> bool:
        return self.allocator != RECEIVED and bool(self.value.op and self.value.op.generated)


class Call(NamedTuple):
    """What a callee holds at its own peak besides its results, which have lanes; and what it never frees."""

    op: Op
    callee: Op
    time: int
    size: int
    leaked: int

    def counted(self, finish: int) -> list[tuple[int, int, int]]:
        return [(self.time, self.time, self.size), (self.time + 1, finish, self.leaked)]


class Lifetimes:
    """`slots` are the parts into which views with constant offsets cut an arena.

    `shares` bound the peak. Without them the lanes are those of a run, and are taken as exact.
    """

    def __init__(
        self,
        ops: Sequence[Op],
        lanes: Sequence[Lifetime],
        slots: Sequence[Lifetime] = (),
        calls: Sequence[Call] = (),
        shares: Sequence[Share] | None = None,
    ) -> None:
        self.calls = calls
        self.shares = shares
        self.ops = ops
        self.lanes = lanes
        self.slots = slots

    def __repr__(self) -> str:
        figure = f"{self.peak.sign}{self.peak.bytes:,}"
        return f"<Lifetimes: {counted(self.allocations, 'allocation')}, peak {figure} bytes>"

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(max_rows=60))

    @property
    def allocations(self) -> int:
        return sum(lane.allocator != RECEIVED for lane in self.lanes)

    @cached_property
    def on_heap(self) -> list[Lifetime]:
        return [lane for lane in self.lanes if lane.allocator != STACK]

    @cached_property
    def live_bytes(self) -> list[int]:
        """At each time, the bytes allocated off the stack, here and in callees, as far as sizes are known."""
        spans = [lane.counted for lane in self.on_heap]
        spans += [span for call in self.calls for span in call.counted(len(self.ops) - 1)]
        return totals(spans, len(self.ops))

    @cached_property
    def needed_bytes(self) -> list[int]:
        """What `live_bytes` would be if every buffer of this function went at its last use."""
        spans = [(x.counted[0], min(x.needed, x.end), x.size or 0) for x in self.on_heap]
        spans += [(call.time, call.time, call.size) for call in self.calls]
        return totals(spans, len(self.ops))

    @cached_property
    def peak(self) -> Peak:
        highest = max(self.live_bytes, default=0)
        if self.shares is None:
            return Peak(highest, highest, highest)
        return bounded(highest, self.shares, len(self.ops))

    @property
    def peak_bytes(self) -> int:
        return self.peak.bytes

    @cached_property
    def peak_time(self) -> int:
        return self.live_bytes.index(max(self.live_bytes)) if self.ops else 0

    @cached_property
    def at_peak(self) -> list[Lifetime]:
        """The function's own buffers in the peak, largest first. `calls_at_peak` has the rest."""
        time = self.peak_time
        alive = [lane for lane in self.on_heap if lane.counted[0] <= time <= lane.end]
        return sorted(alive, key=lambda lane: -(lane.size or 0))

    @cached_property
    def calls_at_peak(self) -> list[tuple[Call, int]]:
        """The call that is under way at the peak and the earlier ones that leaked, each with its bytes."""
        time = self.peak_time
        held = ((call, call.size if call.time == time else call.leaked) for call in self.calls)
        return [(call, size) for call, size in held if size and call.time <= time]

    def to_frame(self) -> pd.DataFrame:
        """One row per allocation, then one per arena slot."""
        import pandas as pd

        fields = ["allocator", "size", "start", "needed", "end", "fate", "offset"]
        rows = [
            (repr(lane.value), lane.value.line, lane.is_generated, *(getattr(lane, f) for f in fields))
            for lane in (*self.lanes, *self.slots)
        ]
        frame = pd.DataFrame(rows, columns=["buffer", "line", "generated", *fields])
        frame["source"] = [str(lane.value.source) for lane in (*self.lanes, *self.slots)]
        return frame.astype({"size": "Int64", "offset": "Int64"}).rename(columns={"size": "bytes"})
