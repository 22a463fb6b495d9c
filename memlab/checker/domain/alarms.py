"""What a proof could not rule out. An alarm becomes a fault only once a run has shown it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memlab.ir import Op

# Besides the kinds of fault: a buffer ends while something that the proof lost sight of may refer to it.
ESCAPE = "escape"
# A buffer ends while work that uses it may be pending. A run shows it as a use after free.
RACE = "race"
# An unranked memref may outlive the stack frame that compiled code keeps its sizes and pointers in.
DESCRIPTOR = "descriptor"
# A loop or call in a task may never end. The proof would lose sight of the host, which goes on.
ENDLESS = "endless-task"
# The op is safe by its definition, but MLIR's lowering of it is not. This changes no verdict.
LOWERING = "lowering"


class Alarm(NamedTuple):
    """`op` would be at fault; for a leak, it is the op that allocates."""

    kind: str
    op: Op


class AlarmGroup:
    """Alarms with the same condition. Callers share a callee's groups, so call chains stay linear."""

    __slots__ = ("members",)

    def __init__(self, members: Iterable[Alarm | AlarmGroup] = ()) -> None:
        self.members = list(members)


def unpack(item: Alarm | AlarmGroup, visits: Counter[AlarmGroup], most_visits: int = 1) -> Iterator[Alarm]:
    """The alarms in an item, skipping each group that has been visited `most_visits` times."""
    work = [item]
    while work:
        item = work.pop()
        if isinstance(item, Alarm):
            yield item
        elif visits[item] < most_visits:
            visits[item] += 1
            work += reversed(item.members)
