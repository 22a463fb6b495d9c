"""What a run records of work that goes on beside the host."""

from __future__ import annotations

from dataclasses import dataclass, field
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


@dataclass(eq=False, slots=True, repr=False)
class Work:
    """One run of a deferred op or task, launched at step `started` by the task `parent` or the host.

    `after` is the work that ends before it does, and `uses` has its first use of each allocation.
    `wait` is the host's first wait that covers it, at step `awaited`. `number` rises along `after`.
    """

    op: Op
    started: int
    parent: Work | None
    after: list[Work]
    is_late: bool
    uses: dict[Allocation, Use] = field(default_factory=dict)
    number: int = 0
    wait: Op | None = None
    awaited: int | None = None


@dataclass(eq=False, slots=True)
class Signal:
    """A token or queue: the work that it stands for. An `!async.value` also holds a value."""

    work: list[Work] = field(default_factory=list)
    held: Any = None

    def __repr__(self) -> str:
        return f"the work of line {self.work[-1].op.line}" if self.work else "no work"
