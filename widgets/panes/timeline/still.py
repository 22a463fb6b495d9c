"""The timeline where no script runs: live bytes, the arena and some lanes. x coordinates are percentages."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.display import counted, size_in_words
from memlab.widgets.draw.svg import CHARACTER, Picture, element, shortened, text
from memlab.widgets.panes.timeline.model import ENDINGS, Bar, TimelineModel, byte_totals, holds
from memlab.widgets.session.progress import ALWAYS

_MOST_LANES = 24
_LANE, _CHART, _ARENA = 21, 58, 130  # heights
_RIGHT = 72
_STARTS_AT = 0.2  # of the way through its op; everything else happens in the middle
_COLUMNS = 400  # the chart keeps the highest value of each
_MOST_MARKS = 40
_MOST_SLOTS = 1500


class StillTimeline:
    """The state at a decision. Of many lanes it shows those around the first of `subjects`, or the peak."""

    def __init__(self, model: TimelineModel, decision: int | None, subjects: Sequence[int]) -> None:
        self._model, self._decision = model, decision
        self._all = range(len(model.ops))
        self.lanes = [bar for bar in model.lanes if holds(bar.span, decision)]
        self._live, self._needed = byte_totals(self.lanes, len(model.ops))
        self.highest = max(self._live, default=0)
        self._peak_time = self._live.index(self.highest) if self.highest else 0
        rows = {bar.id: row for row, bar in enumerate(self.lanes)}
        at_peak = sum(bar.start <= self._peak_time for bar in self.lanes)
        middle = next((rows[subject] for subject in subjects if subject in rows), at_peak)
        self._first = max(min(middle - _MOST_LANES // 2, len(self.lanes) - _MOST_LANES), 0)
        self._shown = self.lanes[self._first : self._first + _MOST_LANES]

    @property
    def caption(self) -> str:
        total = counted(len(self.lanes), "lane")
        if len(self._shown) == len(self.lanes):
            return total
        return f"{self._first + 1:,}–{self._first + len(self._shown):,} of {total}"

    def picture(self) -> Picture:
        left = int(CHARACTER * max(9, *(len(_label(bar)) for bar in self._shown))) + 12
        window = self._window()
        body, y = self._chart(left, window), _CHART + 22
        if slots := [slot for slot in self._model.slots if holds(slot.span, self._decision)]:
            body += self._arena(slots, left, y)
            y += _ARENA + 14
        if streams := self._model.streams.rows:
            body += self._streams(left, y)
            y += _LANE * (len(streams) + 1) + 6
        body += self._axis(left, window, y, _LANE * len(self._shown))
        y += 18
        for bar in self._shown:
            body += self._lane(bar, left, window, y)
            y += _LANE
        return Picture(body, None, y + 2, (left, _RIGHT))

    def _window(self) -> range:
        """When the lanes on show are made, and a little after."""
        if len(self._shown) == len(self.lanes):
            return self._all
        start, last = self._shown[0].start, self._shown[-1].start
        end = min(max(bar.end for bar in self._shown), last + max((last - start) // 3, 8))
        return range(start, end + 1)

    def _chart(self, left: int, window: range) -> str:
        top = max(self.highest, 1)
        areas = _area(self._live, top, "ml-live") + _area(self._needed, top, "ml-needed")
        body = element("svg", areas, y=14, height=_CHART, viewBox="0 0 1000 100", preserveAspectRatio="none")
        body += element("line", x2="100%", y1=14 + _CHART, y2=14 + _CHART, class_="ml-rule")
        body += text("live bytes", -left, 14 + _CHART / 2 + 4, "ml-small ml-dim")
        if self.highest:
            body += text("▼", _percent(self._peak_time + 0.5, self._all), 11, "ml-small ml-middle")
        if window != self._all:
            body += _bar(window.start, window.stop, self._all, 14, _CHART, "ml-window")
        return body

    def _arena(self, slots: Sequence[Bar], left: int, y: int) -> str:
        top = max((slot.offset or 0) + (slot.size or 0) for slot in slots)
        body = element("rect", y=y, width="100%", height=_ARENA, class_="ml-arena")
        body += text("arena", -left, y + _ARENA / 2 + 4, "ml-small ml-dim")
        body += text(size_in_words(top), "100%", y + 10, "ml-small ml-dim", dx=16)
        body += text("0", "100%", y + _ARENA, "ml-small ml-dim", dx=16)
        if len(slots) > _MOST_SLOTS:
            body += text(f"{len(slots) - _MOST_SLOTS:,} small slots hidden", 4, y + 12, "ml-small ml-dim")
        for slot in sorted(slots, key=lambda slot: -(slot.size or 0))[:_MOST_SLOTS]:
            height = _ARENA * (slot.size or 0) / top
            upper = y + _ARENA * (1 - (slot.offset or 0) / top) - height
            body += _bar(slot.start, slot.end + 1, self._all, upper, max(height, 1.0), "ml-slot ml-heap")
            name = shortened(slot.name, 14)
            if height > 13 and (slot.end + 1 - slot.start) / len(self._all) * 300 > CHARACTER * len(name):
                x = _percent((slot.start + slot.end + 1) / 2, self._all)
                body += text(name, x, upper + height / 2 + 4, "ml-small ml-middle")
        return body

    def _streams(self, left: int, y: int) -> str:
        rows, bars, _ = self._model.streams
        host = y + _LANE / 2
        body = element("line", x2="100%", y1=host, y2=host, class_="ml-rule")
        for number, name in enumerate(["host", *rows]):
            body += text(name, -left, host + number * _LANE + 4, "ml-small ml-dim")
        for bar in bars[:_MOST_MARKS]:
            top = host + (bar.row + 1) * _LANE - 6
            body += _bar(bar.start + 0.5, bar.end + 0.5, self._all, top, 12, "ml-slot ml-argument")
            marks = ((bar.end if bar.is_awaited else None, "▲", "ml-rule"), (bar.race, "✕", "ml-race"))
            for time, glyph, style in (mark for mark in marks if mark[0] is not None):
                x = _percent((time or 0) + 0.5, self._all)
                body += element("line", x1=x, x2=x, y1=host, y2=top + 12, class_=style)
                body += text(glyph, x, host + 5, "ml-small ml-halo ml-middle")
        return body

    def _axis(self, left: int, window: range, y: int, height: int) -> str:
        ops = self._model.ops
        body = text("line", -left, y + 10, "ml-small ml-dim")
        spacing = len(window) / (22 / (len(str(max(ops[time].line for time in window))) + 0.5))
        labelled, free_from = 0, 0.0
        for time in window:
            if time >= free_from and ops[time].line not in (0, labelled) and not ops[time].generated:
                labelled, free_from, x = ops[time].line, time + spacing, _percent(time + 0.5, window)
                body += text(str(labelled), x, y + 10, "ml-small ml-dim ml-middle")
                body += element("line", x1=x, x2=x, y1=y + 15, y2=y + 18 + height, class_="ml-grid")
        if self.highest and self._peak_time in window:
            x = _percent(self._peak_time + 0.5, window)
            body += element("line", x1=x, x2=x, y1=y + 15, y2=y + 18 + height, class_="ml-peak")
        return body

    def _lane(self, bar: Bar, left: int, window: range, y: int) -> str:
        middle = y + _LANE / 2
        body = text(_label(bar), -left, middle + 4, "ml-name")
        body += _bar(bar.start + _STARTS_AT, bar.end + 0.5, window, y + 6, 10, "ml-allocated")
        body += _bar(bar.start + _STARTS_AT, min(bar.needed, bar.end) + 0.5, window, y + 6, 10, "ml-in-use")
        if bar.needed > bar.end:
            body += _bar(bar.end + 0.5, bar.needed + 0.5, window, y + 9, 4, "ml-too-late")
        for time in self._marked(bar.uses, window):
            style = "ml-use ml-too-late" if time > bar.end else "ml-use"
            body += element("circle", cx=_percent(time + 0.5, window), cy=middle + 0.5, r=2.6, class_=style)
        for time in self._marked(bar.frees, window):
            body += text("✕", _percent(time + 0.5, window), middle + 5, "ml-free ml-halo ml-middle")
        if bar.end not in window:
            body += text("»", "100%", middle + 4, "ml-dim", dx=3)
        elif bar.fate in ENDINGS:
            glyph, style = ENDINGS[bar.fate]
            body += text(glyph, _percent(bar.end + 0.5, window), middle + 5, style, dx=3)
        body += _source_label(bar, window, middle + 4)
        size = "? bytes" if bar.size is None else size_in_words(bar.size)
        body += text(size, "100%", middle + 4, "ml-small ml-dim", dx=16)
        return element("g", body, class_=f"ml-lane {bar.look[1]}")

    def _marked(self, times: Sequence[int], window: range) -> list[int]:
        spans = self._model.op_spans
        return [t for t in times if t in window and holds(spans.get(t, ALWAYS), self._decision)][:_MOST_MARKS]


def _label(bar: Bar) -> str:
    return f"{bar.look[0]} {shortened(bar.name, 20)}"


def _percent(time: float, window: range) -> str:
    return f"{100 * (time - window.start) / len(window):.2f}%"


def _bar(start: float, stop: float, window: range, y: float, height: float, style: str) -> str:
    start, stop = max(start, window.start), min(stop, window.stop)
    if stop < start:
        return ""
    width = f"{max(100 * (stop - start) / len(window), 0.3):.2f}%"
    return element("rect", x=_percent(start, window), y=y, width=width, height=height, class_=style)


def _area(amounts: Sequence[int], top: int, style: str) -> str:
    """The steps line up with the ends of the lanes' bars."""
    stride = -(-len(amounts) // _COLUMNS)
    path, before = "M0 100", 0
    for time in range(0, len(amounts) + stride, stride):
        amount = max(amounts[time : time + stride], default=0)
        if amount != before:
            edge = min(time, len(amounts)) + (_STARTS_AT if amount > before else -0.5)
            path += f"H{1000 * edge / len(amounts):.1f}V{100 - 99 * amount / top:.1f}"
        before = amount
    return element("path", d=f"{path}V100Z", class_=style)


def _source_label(bar: Bar, window: range, y: float) -> str:
    """Where a buffer comes from, on the side of its bar that has more room, if that is enough."""
    before, after = bar.start - window.start, window.stop - bar.end
    if not bar.source or max(before, after) < len(window) / 3:
        return ""
    time, side, gap = (bar.start, "ml-end", -6) if before > after else (bar.end + 1, "", 12)
    return text(shortened(bar.source, 36), _percent(time, window), y, f"ml-source-label {side}", dx=gap)
