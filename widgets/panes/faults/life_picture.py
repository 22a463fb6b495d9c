"""Draws a buffer's life: time runs down, with a row for each event and a lane for each name."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from itertools import accumulate

from memlab.ir import Value
from memlab.widgets.draw.svg import CHARACTER, Picture, element, shortened, small_width, text, text_width
from memlab.widgets.panes.faults.life import DECISION, END, HAND_OVER, MISDEED, ORDER, ORIGIN, USE, Event

NUMERALS = "①②③"
_LANE, _LINE, _PADDING = 26, 15, 11
_ROOM = 440  # the width of a pane beside the IR
_FEWEST_CHARACTERS, _LONGEST_NAME = 32, 14
_COLOURS = {
    ORIGIN: "ml-heap",
    END: "ml-global",
    MISDEED: "ml-warning",
    DECISION: "ml-generated",
    ORDER: "ml-device",
}
_MARKS = {
    ORIGIN: "M-6-6h12v12h-12z",
    HAND_OVER: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    USE: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    END: "M-5-5L5 5M5-5L-5 5",
    MISDEED: "M-9 0a9 9 0 1 0 18 0a9 9 0 1 0-18 0M-4-4L4 4M4-4L-4 4",
    ORDER: "M-4-5L5 0L-4 5z",
    DECISION: "M0-5L5 0L0 5L-5 0z",
}


def life_picture(events: Sequence[Event], remarks: Mapping[int, str]) -> Picture:
    """`remarks` are written under the story's events, by the id of their op."""
    return _Drawing(events, remarks).picture()


class _Drawing:
    def __init__(self, events: Sequence[Event], remarks: Mapping[int, str]) -> None:
        self.events = events
        self.story = [event for event in events if event.kind in (ORIGIN, END, MISDEED)]
        names = dict.fromkeys(event.name for event in events if event.name and event.kind != USE)
        self.left = small_width(f"{max(event.op.line for event in events):4}") + 10
        self.lanes = {name: self.left + _LANE * (i + 0.75) for i, name in enumerate(names)}
        self.right = self.left + _LANE * (max(len(names), 1) + 0.5)
        self.texts = [self._lines(event, remarks) for event in events]
        heading = max((0.5 * small_width(_label(name)) + 16 for name in names), default=0)
        self.tops = list(accumulate((_LINE * len(lines) + _PADDING for lines in self.texts), initial=heading))
        self.end_row = next((i for i, event in enumerate(events) if event.kind == END), len(events))
        widest = max(text_width(words) for lines in self.texts for words, _ in lines)
        self.width = max(self.right + 14 + widest, _ROOM - 40)

    def _lines(self, event: Event, remarks: Mapping[int, str]) -> list[tuple[str, str]]:
        most = max(int((_ROOM - self.right) / CHARACTER), _FEWEST_CHARACTERS)
        if event not in self.story:
            style = {DECISION: "ml-tinted", USE: "ml-dim"}.get(event.kind, "")
            return [(line, style) for line in textwrap.wrap(event.words, most, max_lines=3)]
        words = textwrap.wrap(f"{NUMERALS[self.story.index(event)]} {event.words}", most, max_lines=3)
        remark = [] if event.op.regions else [shortened(repr(event.op), most + 2)]
        remark += textwrap.wrap(remarks.get(event.op.id, ""), most + 2, break_on_hyphens=False)
        return [(line, "ml-tinted ml-bold") for line in words] + [(x, "ml-dim ml-small") for x in remark]

    def _y(self, row: int) -> float:
        return self.tops[row] + (_LINE + _PADDING) / 2

    def picture(self) -> Picture:
        rows = range(len(self.events))
        parts = [self._states(), *map(self._row, rows), *map(self._lane, self.lanes), *map(self._mark, rows)]
        return Picture("".join(parts) + self._names(), self.width, self.tops[-1])

    def _names(self) -> str:
        """One group, which the script keeps in sight while the rest scrolls."""
        top = self.tops[0]
        labels = (
            text(
                _label(name),
                0,
                0,
                "ml-small",
                transform=f"translate({x - 2} {top - 5}) rotate(-30)",
                data_id=name.id,
            )
            for name, x in self.lanes.items()
        )
        paper = element("rect", class_="ml-paper", y=-3, width=self.width, height=top + 3)
        return element("g", paper + "".join(labels), class_="ml-lane-names")

    def _states(self) -> str:
        """Behind the lanes: blue while the buffer is allocated, red once it is gone."""
        if not self.lanes:
            return ""
        born = self.tops[self.events.index(self.story[0])]
        ended = self._y(self.end_row) if self.end_row < len(self.events) else self.tops[-1]
        box = {
            "x": self.left,
            "width": self.right - self.left,
            "fill": "currentColor",
            "fill_opacity": "0.12",
        }
        spans = (("ml-heap", born, ended), ("ml-warning", ended, self.tops[-1]))
        return "".join(
            element("rect", "", "", class_=style, y=top, height=bottom - top, **box)
            for style, top, bottom in spans
        )

    def _row(self, row: int) -> str:
        event, top, y = self.events[row], self.tops[row], self._y(row)
        parts = [
            element("rect", class_="ml-band", x=0, y=top, width=self.width, height=self.tops[row + 1] - top),
            text(str(event.op.line or ""), self.left - 8, y + 4, "ml-dim ml-small ml-end"),
            *(
                text(words, self.right + 8, y + 4 + _LINE * i, style)
                for i, (words, style) in enumerate(self.texts[row])
            ),
        ]
        style = f"ml-event {_COLOURS.get(event.kind, '')}"
        facts = {"data_id": event.op.id, "data_step": event.step, "data_kind": event.kind}
        return element("g", "".join(parts), shortened(repr(event.op), 200), class_=style, **facts)

    def _lane(self, name: Value) -> str:
        """Solid while the name holds the buffer, and dashed while it dangles."""
        x, top, spans = self.lanes[name], self.tops[0], self._spans(name)
        bottom = self._y(spans[-1][1])
        parts = [
            element("rect", class_="ml-band", x=x - 6, y=top, width=12, height=bottom - top + 8, rx=6),
            _path(f"M{x} {top}V{bottom}", "ml-argument", stroke_dasharray="1 3"),
        ]
        for first, last in spans:
            start, turn, end = map(self._y, (first, min(max(self.end_row, first), last), last))
            parts.append(_path(f"M{x} {start}V{turn}", "ml-heap", stroke_width=3))
            parts.append(_path(f"M{x} {turn}V{end}", "ml-warning", stroke_width=2, stroke_dasharray="4 3"))
        return element("g", "".join(parts), repr(name), class_="ml-name-lane", data_id=name.id)

    def _spans(self, name: Value) -> list[tuple[int, int]]:
        """From each row in which the name gets the buffer to the last that needs it. A loop makes several."""
        spans: list[tuple[int, int]] = []
        for row, event in enumerate(self.events):
            if spans and (name is event.source or (name is event.name and event.kind != HAND_OVER)):
                spans[-1] = spans[-1][0], row
            elif name is event.name:
                spans.append((row, row))
        return spans

    def _mark(self, row: int) -> str:
        event, y = self.events[row], self._y(row)
        style = _COLOURS.get(event.kind, "ml-heap" if row < self.end_row else "ml-warning")
        x = self.lanes.get(event.name, self.right) if event.name else self.right - 2
        if event.kind == MISDEED and not self.lanes:
            x = (self.left + self.right) / 2
        parts = []
        if event.source and event.source is not event.name:
            parts.append(_arrow(self.lanes[event.source], x, y, style))
        if event.kind in (END, DECISION):
            dashes = "2 3" if event.kind == DECISION else None
            parts.append(_path(f"M{self.left} {y}H{self.right}", style, stroke_dasharray=dashes))
        is_hollow = event.kind in (USE, MISDEED)
        shape = element(
            "path",
            d=_MARKS[event.kind],
            transform=f"translate({x} {y})",
            class_=f"{style} ml-paper" if is_hollow else style,
            fill="currentColor",
            stroke="currentColor",
            stroke_width={END: 3, MISDEED: 2}.get(event.kind, 1.2),
        )
        return element("g", "".join([*parts, shape]), data_step=event.step, pointer_events="none")


def _label(name: Value) -> str:
    return shortened(repr(name), _LONGEST_NAME)


def _path(course: str, style: str, **attributes: object) -> str:
    return element("path", "", "", d=course, class_=style, fill="none", stroke="currentColor", **attributes)


def _arrow(start: float, end: float, y: float, style: str) -> str:
    """From one lane to the dot on another."""
    way = 1 if end > start else -1
    tip, back = end - 5 * way, -5 * way
    course = f"M{start} {y - 9}q0 9 {9 * way} 9H{tip}m{back} -4L{tip} {y}l{back} 4"
    return _path(course, style, stroke_width=1.6)
