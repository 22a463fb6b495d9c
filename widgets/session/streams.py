"""The timeline's rows for asynchronous work: one for each stream or chain of tasks, from one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from memlab.interpreter import RunResult
from memlab.interpreter.records.faults import Launch
from memlab.interpreter.records.work import Work
from memlab.ir import Op
from memlab.widgets.draw.wording import place

_MOST_ROWS, _MOST_BARS, _MOST_NAMES = 8, 2000, 3
TimeOf = Callable[[Op, int], int | None]  # the place on the axis of an op that runs at a step


class PendingBar(NamedTuple):
    """Work is pending from `start` until the wait at `end`, or with no wait until the axis ends.

    `after` has the bars on other rows that it is ordered after. `race` is when a buffer that it uses ends.
    """

    id: int
    row: int
    start: int
    end: int
    is_awaited: bool
    label: str
    about: str
    after: Sequence[int]
    race: int | None


class Streams(NamedTuple):
    rows: Sequence[str] = ()
    bars: Sequence[PendingBar] = ()
    hidden: int = 0  # the work for which there is no room

    def packed(self) -> dict[str, Any]:
        return {"rows": self.rows, "bars": [bar._asdict() for bar in self.bars], "hidden": self.hidden}


def streams_of(run: RunResult, time_of: TimeOf, length: int) -> Streams:
    """Work goes on in the row of what it follows. Where one time stands for many runs, the first is shown."""
    races = {f.work: time_of(f.free_op, f.allocation.ended) for f in run.faults if f.work and f.free_op}
    bars: list[PendingBar] = []
    numbers: dict[Work, int] = {}
    latest: list[Work] = []  # of each row
    starts, hidden = set[int](), 0
    for work in run.work:
        start = time_of(work.op, work.started)
        launch = Launch(work.op, work.started)
        if start is None or (start in starts and launch not in races):
            continue
        row = _row(work, latest)
        if row == _MOST_ROWS or len(bars) == _MOST_BARS:
            hidden += 1
            continue
        latest[row : row + 1] = [work]
        starts.add(start)
        awaited = time_of(work.wait, work.awaited or 0) if work.wait else None
        end = awaited if awaited is not None and awaited > start else None
        after = [numbers[w] for w in work.after if w in numbers and bars[numbers[w]].row != row]
        numbers[work] = len(bars)
        span = start, length - 1 if end is None else end, end is not None
        bars.append(PendingBar(work.op.id, row, *span, *_words(work), after, races.get(launch)))
    kinds = ("task" if work.op.dialect in ("async", "omp") else "stream" for work in latest)
    return Streams([f"{kind} {number}" for number, kind in enumerate(kinds, 1)], bars, hidden)


def _row(work: Work, latest: Sequence[Work]) -> int:
    followed = (row for row, last in enumerate(latest) if last in work.after)
    idle = (
        row for row, last in enumerate(latest) if last.awaited is not None and last.awaited <= work.started
    )
    return next(followed, next(idle, len(latest)))


def _words(work: Work) -> tuple[str, str]:
    """A bar's label and its tooltip."""
    uses = list(work.uses.values())[:_MOST_NAMES]
    lines = [f"{work.op.name} on {place(work.op)}", *(f"{use.kind}s {use.value!r}" for use in uses)]
    lines.append(
        f"pending until the wait on {place(work.wait)}" if work.wait else "no wait of the host covers it"
    )
    label = " ".join([work.op.name.rpartition(".")[2], *(repr(use.value) for use in uses)])
    return label if uses else " ".join(map(repr, work.op.results[:1])), "\n".join(lines)
