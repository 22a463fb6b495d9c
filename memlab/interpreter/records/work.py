"""What a run records of work that goes on beside the host."""

from __future__ import annotations

from typing import Any, NamedTuple

from memlab.interpreter.records.values import Allocation, Buffer
from memlab.ir import Op, Value


class Use(NamedTuple):
    """`op` reads or writes a buffer, within the `calls` that the heap had under way."""

    op: Op
    value: Value
    buffer: Buffer
    kind: str
    calls: Any


class Work:
    """One run of a deferred op or task, launched at step `started`. If it `is_late`, its uses are pending.

    `after` is the work that ends before it does, and `uses` has its first use of each allocation.
    `wait` is the host's first wait that covers it, at step `awaited`. `number` rises along `after`.
    While it `is_eager`, whatever launched it is still blocked.
    """

    __slots__ = ("after", "awaited", "is_eager", "is_late", "number", "op", "started", "uses", "wait")

    def __init__(self, op: Op, started: int, after: list[Work], is_late: bool) -> None:
        self.op, self.started, self.after, self.is_late = op, started, after, is_late
        self.uses: dict[Allocation, Use] = {}
        self.number, self.is_eager = 0, False
        self.wait: Op | None = None
        self.awaited: int | None = None


class Signal:
    """A token or queue: the work that it stands for. An `!async.value` also holds a value.

    The queue of an OpenMP task's children holds their queues of dependences, and knows if it `is_final`.
    """

    __slots__ = ("held", "is_final", "work")

    def __init__(self, work: list[Work] | None = None, held: Any = None) -> None:
        self.work = work or []
        self.held, self.is_final = held, False

    def __repr__(self) -> str:
        return f"the work of line {self.work[-1].op.line}" if self.work else "no work"
