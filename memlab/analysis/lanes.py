"""The lifetimes of a function's allocations, side by side, and the bytes that they add up to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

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

    @property
    def is_generated(self) -> bool:
        return self.allocator != RECEIVED and bool(self.value.op and self.value.op.generated)


class Lifetimes:
    """`slots` are the parts into which views with constant offsets cut an arena."""

    def __init__(self, ops: Sequence[Op], lanes: Sequence[Lifetime], slots: Sequence[Lifetime] = ()) -> None:
        self.ops = ops
        self.lanes = lanes
        self.slots = slots

    def __repr__(self) -> str:
        return f"<Lifetimes: {counted(self.allocations, 'allocation')}, peak {self.peak_bytes:,} bytes>"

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
        """At each time, the bytes allocated off the stack, as far as sizes are known."""
        return self._total((lane, lane.end) for lane in self.on_heap)

    @cached_property
    def needed_bytes(self) -> list[int]:
        """What `live_bytes` would be if every buffer went at its last use."""
        return self._total((lane, min(lane.needed, lane.end)) for lane in self.on_heap)

    @cached_property
    def peak_bytes(self) -> int:
        return max(self.live_bytes, default=0)

    @property
    def may_be_higher(self) -> bool:
        """Whether the peak leaves something out: a size that is unknown, or a loop that leaks."""
        return any(lane.size is None or lane.note == EACH_ITERATION for lane in self.on_heap)

    @cached_property
    def peak_time(self) -> int:
        return self.live_bytes.index(self.peak_bytes) if self.ops else 0

    @cached_property
    def at_peak(self) -> list[Lifetime]:
        """The buffers that make up the peak, largest first."""
        time = self.peak_time
        alive = [lane for lane in self.on_heap if lane.start <= time <= lane.end]
        return sorted(alive, key=lambda lane: -(lane.size or 0))

    def _total(self, ends: Iterable[tuple[Lifetime, int]]) -> list[int]:
        changes = [0] * (len(self.ops) + 1)
        for lane, until in ends:
            changes[lane.start] += lane.size or 0
            changes[until + 1] -= lane.size or 0
        return list(accumulate(changes[:-1]))

    def to_frame(self) -> pd.DataFrame:
        """One row per allocation, then one per arena slot."""
        import pandas as pd

        fields = ["allocator", "size", "start", "needed", "end", "fate", "offset"]
        rows = [
            (repr(lane.value), lane.value.line, lane.is_generated, *(getattr(lane, f) for f in fields))
            for lane in (*self.lanes, *self.slots)
        ]
        frame = pd.DataFrame(rows, columns=["buffer", "line", "generated", *fields])
        return frame.astype({"size": "Int64", "offset": "Int64"}).rename(columns={"size": "bytes"})
