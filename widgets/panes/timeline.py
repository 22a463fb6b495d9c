"""The timeline: live bytes above, and below a lane for each allocation. x coordinates are percentages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from memlab.analysis.lanes import FREED, HANDED_OVER, NEVER_FREED, RETURNED, Lifetime, Lifetimes
from memlab.display import counted
from memlab.widgets.draw.svg import CHARACTER, Picture, element, shortened, text
from memlab.widgets.draw.wording import origin_look, place, size_in_words
from memlab.widgets.panes import runs
from memlab.widgets.panes.pictures import PicturePane
from memlab.widgets.session.requests import Answer, Ask, Focus, Inputs, Table
from memlab.widgets.session.stage_model import StageModel

_PAGE = 24  # lanes
_LANE, _CHART, _ARENA = 21, 58, 130  # heights
_RIGHT = 72
_STARTS_AT = 0.2  # of the way through its op; everything else happens in the middle
_COLUMNS = 400  # the chart keeps the highest value of each
_MOST_MARKS = 40
_MOST_AT_PEAK = 30
_MOST_SLOTS = 1500
_ENDINGS = {HANDED_OVER: ("↴", "ml-dim"), RETURNED: ("→", "ml-dim"), NEVER_FREED: ("!", "ml-warning")}


class TimelinePane(PicturePane):
    name, label, script = "timeline", "Timeline", "timeline.js"
    about = "When each buffer is allocated, needed and freed"
    empty = "This function allocates no buffers."
    follows_runs = True

    @cached_property
    def _unfinished(self) -> set[str]:
        """Functions whose run hit a limit. A report does not run them again at later stages."""
        return set()

    def model(self, stage: int, function: str, inputs: Inputs) -> TimelineModel:
        typed = None if inputs is None else tuple((key, runs.as_typed(x)) for key, x in inputs.items())
        return self.session.main.model(stage).cached(_timeline, function, typed)

    def page(self, stage: int, function: str, page: int, inputs: Inputs) -> Answer:
        model = self.model(stage, function, inputs)
        extras = {"peak": model.peak_answer(), "outcome": model.outcome}
        return super().page(stage, function, page, inputs) | extras

    def answer_inputs(self, stage: int, function: str) -> Answer:
        return {
            "fields": [field._asdict() for field in runs.fields(self.session.main.model(stage), function)]
        }

    def pack_function(self, ask: Ask, focus: Focus) -> None:
        ask(["inputs", focus.twin, focus.function])
        super().pack_function(ask, focus._replace(inputs=None))
        if focus.function not in self._unfinished:
            run = focus._replace(inputs=focus.inputs or {})
            super().pack_function(ask, run)
            if ask(*self.first_requests(run)).get("outcome", "").startswith(runs.STOPPED):
                self._unfinished.add(focus.function)


def _timeline(stage: StageModel, name: str, inputs: tuple[tuple[str, str], ...] | None) -> TimelineModel:
    function, run = stage.function(name), stage.given_run
    if inputs is None:
        return TimelineModel(stage.lifetimes(function))
    if inputs or not run or stage.keys.find(run.witness.entry) is not function:
        witness = runs.witness(
            stage.function_names[function], function, runs.fields(stage, name), dict(inputs)
        )
        run = runs.heap_history(stage.program, witness)
    return TimelineModel(runs.lifetimes_of(run), along_run=True, outcome=runs.outcome(run))


class TimelineModel:
    """`outcome` says what went wrong in the run that the timeline follows."""

    def __init__(self, lifetimes: Lifetimes, along_run: bool = False, outcome: str = "") -> None:
        self.outcome = outcome
        self.lifetimes = lifetimes
        self.along_run = along_run
        self._length = max(len(lifetimes.ops), 1)

    @cached_property
    def pages(self) -> list[Sequence[Lifetime]]:
        lanes = self.lifetimes.lanes
        return [lanes[i : i + _PAGE] for i in range(0, len(lanes), _PAGE)] or [[]]

    def page_index(self) -> list[list[int]]:
        return [[lane.value.id for lane in page] for page in self.pages]

    def caption(self, page: int) -> str:
        lanes = self.lifetimes.lanes
        total = counted(self.lifetimes.allocations, "allocation")
        if len(self.pages) > 1:
            first = page * _PAGE
            total = f"{first + 1:,}–{first + len(self.pages[page]):,} of {counted(len(lanes), 'lane')}"
        unknown = sum(lane.size is None for lane in lanes)
        return f"{total} · {unknown:,} of unknown size" if unknown else total

    def legend(self, page: int) -> list[tuple[str, str, str]]:
        lanes = self.pages[page]
        legend = [("▬", "ml-heap", "needed"), ("▭", "ml-heap", "held, not needed")]
        legend += [("•", "", "use")] if any(lane.uses for lane in lanes) else []
        legend += [("✕", "", "free")] if any(lane.frees for lane in lanes) else []
        legend += [(*_ENDINGS[fate], fate) for fate in _ENDINGS if any(lane.fate == fate for lane in lanes)]
        return legend + list(dict.fromkeys(origin_look(x.allocator, x.is_generated) for x in lanes))

    def peak_answer(self) -> dict[str, Any]:
        lifetimes = self.lifetimes
        alive = lifetimes.at_peak
        return {
            "size": size_in_words(lifetimes.peak_bytes, lifetimes.peak.sign),
            "place": place(lifetimes.ops[lifetimes.peak_time]) if alive else "",
            "count": len(alive),
            "largest": [[x.value.id, repr(x.value), size_in_words(x.size)] for x in alive[:_MOST_AT_PEAK]],
        }

    def to_frame(self) -> Table:
        return self.lifetimes.to_frame()

    def picture(self, page: int) -> Picture:
        lanes = self.pages[page]
        if not lanes:
            return Picture("", 0, 0)
        left = int(CHARACTER * max(9, *(len(_label(lane)) for lane in lanes))) + 12
        window = self._window(lanes)
        body, y = self._chart(left, window), _CHART + 22
        if self.lifetimes.slots:
            body += self._arena(left, y)
            y += _ARENA + 14
        body += self._axis(left, window, y, _LANE * len(lanes))
        y += 18
        for lane in lanes:
            body += self._lane(lane, left, window, y)
            y += _LANE
        return Picture(body, None, y + 2, (left, _RIGHT))

    def _window(self, lanes: Sequence[Lifetime]) -> range:
        """The times that a page shows: when its buffers are made, and a little after."""
        if len(self.pages) == 1:
            return range(self._length)
        start, last = lanes[0].start, lanes[-1].start
        end = min(max(lane.end for lane in lanes), last + max((last - start) // 3, 8))
        return range(start, end + 1)

    def _chart(self, left: int, window: range) -> str:
        lifetimes, everything = self.lifetimes, range(self._length)
        top = max(lifetimes.peak_bytes, 1)
        areas = _area(lifetimes.live_bytes, top, "ml-live") + _area(lifetimes.needed_bytes, top, "ml-needed")
        body = element("svg", areas, y=14, height=_CHART, viewBox="0 0 1000 100", preserveAspectRatio="none")
        body += element("line", x2="100%", y1=14 + _CHART, y2=14 + _CHART, class_="ml-rule")
        body += text("live bytes", -left, 14 + _CHART / 2 + 4, "ml-small ml-dim")
        if lifetimes.peak_bytes:
            x = _percent(lifetimes.peak_time + 0.5, everything)
            body += text("▼", x, 11, "ml-small ml-middle", tip="the peak")
            body += text(size_in_words(top), "100%", 22, "ml-small", dx=16)
            body += text("peak", "100%", 35, "ml-small ml-dim", dx=16)
        if len(self.pages) > 1:
            body += _bar(window.start, window.stop, everything, 14, _CHART, "ml-window")
            # The lanes below are this window, drawn wide.
            for time, edge in ((window.start, "0"), (window.stop, "100%")) if not lifetimes.slots else ():
                x = _percent(time, everything)
                body += element("line", x1=x, x2=edge, y1=14 + _CHART, y2=_CHART + 22, class_="ml-window")
            starts = [0, *(page[0].start for page in self.pages[1:]), self._length]
            for i, (start, stop) in enumerate(pairwise(starts)):
                body += _bar(start, stop, everything, 14, _CHART, "ml-hit", data_page=i)
        return body

    def _arena(self, left: int, y: int) -> str:
        slots = sorted(self.lifetimes.slots, key=lambda slot: -(slot.size or 0))
        top = max((slot.offset or 0) + (slot.size or 0) for slot in slots)
        body = element("rect", y=y, width="100%", height=_ARENA, class_="ml-arena")
        body += text("arena", -left, y + _ARENA / 2 - 3, "ml-small ml-dim")
        body += text("offset", -left, y + _ARENA / 2 + 10, "ml-small ml-dim")
        body += text(size_in_words(top), "100%", y + 10, "ml-small", dx=16)
        body += text("0", "100%", y + _ARENA, "ml-small ml-dim", dx=16)
        if len(slots) > _MOST_SLOTS:
            body += text(f"{len(slots) - _MOST_SLOTS:,} small slots hidden", 4, y + 12, "ml-small ml-dim")
        for slot in slots[:_MOST_SLOTS]:
            height = _ARENA * (slot.size or 0) / top
            upper = y + _ARENA * (1 - (slot.offset or 0) / top) - height
            inner = _bar(slot.start, slot.end + 1, range(self._length), upper, max(height, 1.0), "ml-slot")
            name = shortened(repr(slot.value), 14)
            if height > 13 and (slot.end + 1 - slot.start) / self._length * 300 > CHARACTER * len(name):
                x = _percent((slot.start + slot.end + 1) / 2, range(self._length))
                inner += text(name, x, upper + height / 2 + 4, "ml-small ml-middle")
            tip = f"{slot.value!r}: {size_in_words(slot.size)} at offset {slot.offset:,}, {slot.fate}"
            body += element("g", inner, tip, data_id=slot.value.id, class_="ml-heap")
        return body

    def _axis(self, left: int, window: range, y: int, height: int) -> str:
        ops = self.lifetimes.ops
        body = text("run · line" if self.along_run else "line", -left, y + 10, "ml-small ml-dim")
        spacing = len(window) / (22 / (len(str(max(ops[time].line for time in window))) + 0.5))
        labelled, free_from = 0, 0.0
        for time in window:
            is_shown = self.along_run or not ops[time].generated
            if time >= free_from and ops[time].line not in (0, labelled) and is_shown:
                labelled, free_from, x = ops[time].line, time + spacing, _percent(time + 0.5, window)
                body += text(str(labelled), x, y + 10, "ml-small ml-dim ml-middle")
                body += element("line", x1=x, x2=x, y1=y + 15, y2=y + 18 + height, class_="ml-grid")
        if self.lifetimes.peak_bytes and self.lifetimes.peak_time in window:
            x = _percent(self.lifetimes.peak_time + 0.5, window)
            body += element("line", x1=x, x2=x, y1=y + 15, y2=y + 18 + height, class_="ml-peak")
        return body

    def _lane(self, lane: Lifetime, left: int, window: range, y: int) -> str:
        ops, middle = self.lifetimes.ops, y + _LANE / 2
        body = element("rect", x=-left - 4, y=y, width=left, height=_LANE, rx=4, class_="ml-band")
        body += element("rect", y=y, width="100%", height=_LANE, class_="ml-band")
        body += text(_label(lane), -left, middle + 4, "ml-name")
        body += _bar(lane.start + _STARTS_AT, lane.end + 0.5, window, y + 6, 10, "ml-allocated")
        in_use_until = min(lane.needed, lane.end) + 0.5
        body += _bar(lane.start + _STARTS_AT, in_use_until, window, y + 6, 10, "ml-in-use")
        if lane.needed > lane.end:
            body += _bar(lane.end + 0.5, lane.needed + 0.5, window, y + 9, 4, "ml-too-late")
        for time in [time for time in lane.uses if time in window][:_MOST_MARKS]:
            x, tip = _percent(time + 0.5, window), f"used by {ops[time].name}, {place(ops[time])}"
            style = "ml-use ml-too-late" if time > lane.end else "ml-use"
            body += element(
                "circle", "", tip, cx=x, cy=middle + 0.5, r=2.6, class_=style, data_id=ops[time].id
            )
        for time in [time for time in lane.frees if time in window][:_MOST_MARKS]:
            x, tip = _percent(time + 0.5, window), f"freed by {ops[time].name}, {place(ops[time])}"
            body += text("✕", x, middle + 5, "ml-free ml-halo ml-middle", tip=tip, data_id=ops[time].id)
        if lane.end not in window:
            body += text("»", "100%", middle + 4, "ml-dim", dx=3)
        elif lane.fate in _ENDINGS:
            glyph, style = _ENDINGS[lane.fate]
            body += text(glyph, _percent(lane.end + 0.5, window), middle + 5, style, dx=3)
        size = "? bytes" if lane.size is None else size_in_words(lane.size)
        body += text(size, "100%", middle + 4, "ml-small ml-dim", dx=16)
        ending = f"freed on {place(ops[lane.end])}" if lane.fate == FREED else lane.fate
        tip = (
            f"{lane.value!r} : {lane.value.type}\nallocated on {place(ops[lane.start])}, "
            f"last needed on {place(ops[lane.needed])}, {ending}"
        )
        style = origin_look(lane.allocator, lane.is_generated)[1]
        return element("g", body, tip, class_=f"ml-lane {style}", data_id=lane.value.id)


def _label(lane: Lifetime) -> str:
    glyph = origin_look(lane.allocator, lane.is_generated)[0]
    return f"{glyph} {shortened(repr(lane.value), 16)}{lane.note}"


def _percent(time: float, window: range) -> str:
    return f"{100 * (time - window.start) / len(window):.2f}%"


def _bar(start: float, stop: float, window: range, y: float, height: float, style: str, **more: Any) -> str:
    start, stop = max(start, window.start), min(stop, window.stop)
    if stop < start:
        return ""
    width = f"{max(100 * (stop - start) / len(window), 0.3):.2f}%"
    return element("rect", x=_percent(start, window), y=y, width=width, height=height, class_=style, **more)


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
