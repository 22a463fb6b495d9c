"""What the timeline shows: a bar for each buffer, call and arena slot, on an axis of ops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from memlab.analysis.lanes import HANDED_OVER, NEVER_FREED, RETURNED, Call, Lifetime, Lifetimes
from memlab.analysis.peaks import totals
from memlab.ir import Op
from memlab.semantics import STACK
from memlab.widgets.draw.wording import full_place, origin_look, source_in_words
from memlab.widgets.session.lane_phases import LanePhases
from memlab.widgets.session.progress import ALWAYS, Span
from memlab.widgets.session.streams import Streams

Look = tuple[str, str, str]  # a glyph, its style and its words
ENDINGS = {HANDED_OVER: ("↴", "ml-dim"), RETURNED: ("→", "ml-dim"), NEVER_FREED: ("!", "ml-warning")}
_IN_A_CALL: Look = ("ƒ", "ml-global", "inside a call")
_REPEATING = ("look", "about", "fate", "span", "source")  # fields with few distinct values


class Bar(NamedTuple):
    """Times are places on the axis. `counted_from` is None for a bar that is no part of the live bytes."""

    id: int
    name: str
    look: Look
    about: str  # for its tooltip: a buffer's type, or all there is to say of a call
    size: int | None
    start: int
    needed: int
    end: int
    fate: str
    counted_from: int | None
    span: Span
    uses: Sequence[int] = ()
    frees: Sequence[int] = ()
    offset: int | None = None
    source: str = ""


class TimelineModel:
    """`lifetimes` are those of the whole pass or run. With `phases`, the bars cover each of its decisions.

    `op_spans` has the times on the axis whose op stands there only during some decisions.
    """

    def __init__(self, lifetimes: Lifetimes, phases: LanePhases | None = None) -> None:
        self.lifetimes = lifetimes
        self.streams = Streams()
        self.ops: Sequence[Op] = (phases or lifetimes).ops
        spans = phases.op_spans if phases else ()
        self.op_spans = {time: span for time, span in enumerate(spans) if span != ALWAYS}
        lanes = phases.lanes if phases else ((x, ALWAYS, x.allocator != STACK) for x in lifetimes.lanes)
        slots = phases.slots if phases else ((slot, ALWAYS, False) for slot in lifetimes.slots)
        calls = phases.calls if phases else ((call, ALWAYS) for call in lifetimes.calls)
        bars = [_buffer_bar(*phase) for phase in lanes]
        bars += [bar for call, span in calls for bar in _call_bars(call, span, len(self.ops) - 1)]
        self.lanes = sorted(bars, key=lambda bar: bar.start)
        self.slots = [_buffer_bar(*phase) for phase in slots]

    @cached_property
    def legend(self) -> list[Look]:
        lanes, fates = self.lanes, {bar.fate for bar in self.lanes}
        legend = [("▬", "ml-heap", "needed"), ("▭", "ml-heap", "held, not needed")]
        legend += [("•", "", "use")] if any(bar.uses for bar in lanes) else []
        legend += [("✕", "", "free")] if any(bar.frees for bar in lanes) else []
        legend += [(*ENDINGS[fate], fate) for fate in ENDINGS if fate in fates]
        legend += [("▬", "ml-argument", "pending work")] if self.streams.bars else []
        return legend + list(dict.fromkeys(bar.look for bar in lanes))

    def packed(self) -> dict[str, Any]:
        """As static/timeline/data.js unpacks it: in columns, because a model has many thousands of bars."""
        ops = self.ops
        return {
            "ops": {
                "id": [op.id for op in ops],
                "name": _coded(op.name for op in ops),
                "line": [op.line for op in ops],
                "source": _coded(map(source_in_words, ops)),
                "generated": [int(bool(op.generated)) for op in ops],
            },
            "opSpans": self.op_spans,
            "lanes": _columns(self.lanes),
            "slots": _columns(self.slots),
            "streams": self.streams.packed(),
            "legend": self.legend,
            "endings": ENDINGS,
        }


def holds(span: Span, decision: int | None) -> bool:
    return decision is None or (span.since <= decision and (span.until is None or decision < span.until))


def byte_totals(bars: Iterable[Bar], length: int) -> tuple[list[int], list[int]]:
    """At each time, the bytes that are alive and those that are still needed."""
    counted = [(bar.counted_from, bar, bar.size or 0) for bar in bars if bar.counted_from is not None]
    live = totals(((start, bar.end, size) for start, bar, size in counted), length)
    return live, totals(((start, min(bar.needed, bar.end), size) for start, bar, size in counted), length)


def _buffer_bar(lane: Lifetime, span: Span, adds_bytes: bool) -> Bar:
    value, look = lane.value, origin_look(lane.allocator, lane.is_generated)
    life = lane.start, lane.needed, lane.end, lane.fate, lane.counted[0] if adds_bytes else None
    name = f"{value!r}{lane.note}"
    marks = lane.uses, lane.frees, lane.offset
    return Bar(value.id, name, look, value.type.text, lane.size, *life, span, *marks, source_in_words(value))


def _call_bars(call: Call, span: Span, finish: int) -> Iterator[Bar]:
    key, name, time, where = call.op.id, f"@{call.callee.symbol}", call.time, full_place(call.op)
    if call.size:
        about = f"what the call on {where} holds at its own peak, besides its results"
        yield Bar(key, name, _IN_A_CALL, about, call.size, time, time, time, "", time, span)
    if call.leaked and time < finish:
        about = f"what the call on {where} leaves allocated"
        life = time + 1, time, finish, NEVER_FREED, time + 1
        yield Bar(key, f"{name} leak", _IN_A_CALL, about, call.leaked, *life, span)


def _columns(bars: Sequence[Bar]) -> Mapping[str, Any]:
    columns = zip(Bar._fields, zip(*bars))
    return {field: _coded(column) if field in _REPEATING else column for field, column in columns}


def _coded(column: Iterable[Any]) -> Mapping[str, Any]:
    """Each distinct value once, and for each row the position of its value."""
    positions: dict[Any, int] = {}
    codes = [positions.setdefault(value, len(positions)) for value in column]
    return {"values": list(positions), "codes": codes}
