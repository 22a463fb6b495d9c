"""What the origins and ownership panes share: a scrolling page of graphs, with the trivial summed up."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol, cast

from memlab.display import counted
from memlab.ir import Value
from memlab.widgets.draw.svg import Picture, at_decision, stacked, text_lines
from memlab.widgets.session.progress import ALWAYS, Span
from memlab.widgets.session.requests import Answer, Ask, Focus, Pane, Request, Table

Words = Sequence[str | Value]
_EMPTY = "This function has no buffers."
_MOST_DRAWINGS_PACKED = 50  # of one function, which fill about as many screens


class Drawing(NamedTuple):
    """A graph that is laid out only when it comes into view. Until then it takes `height` pixels.

    `decisions` are those that change it, which tells where to look when a buffer is in several drawings.
    """

    ids: Sequence[int]
    height: int
    draw: Callable[[], Picture]
    decisions: Sequence[int] = ()


class Group(NamedTuple):
    """Rows that are alike. Closed, it reads as how many there are, the noun, the words and the remark."""

    glyph: str
    style: str
    noun: str
    words: Words
    remark: str
    rows: list[tuple[Span, Words]]


class Graphs(Protocol):
    """`tallies` has a span for each thing that the caption counts. `legend` has glyphs, styles and words."""

    sections: list[Drawing | Group]
    tallies: dict[str, list[Span]]
    legend: list[tuple[str, str, str]]


class GraphPane(Pane):
    """With `by_decision`, graphs also hold what the stage before had, so that they can show any decision."""

    script = "graph.js"

    @abstractmethod
    def graphs(self, stage: int, function: str, by_decision: bool) -> Graphs: ...

    @abstractmethod
    def to_frame(self, focus: Focus) -> Table: ...

    def _pane(self, name: str) -> GraphPane:
        return cast(GraphPane, self.session.panes[name])

    def answer_graphs(self, name: str, stage: int, function: str, by_decision: bool) -> Answer:
        """All sections, of which the first drawing is laid out already."""
        graphs = self._pane(name).graphs(stage, function, by_decision)
        first = next((section for section in graphs.sections if isinstance(section, Drawing)), None)
        tallies = [
            (noun, spans.count(ALWAYS), [span for span in spans if span != ALWAYS])
            for noun, spans in graphs.tallies.items()
        ]
        sections = [_section(section, section is first) for section in graphs.sections]
        return {"sections": sections, "tallies": tallies, "legend": graphs.legend, "empty": _EMPTY}

    def answer_drawing(self, name: str, stage: int, function: str, by_decision: bool, number: int) -> Answer:
        drawing = self._pane(name).graphs(stage, function, by_decision).sections[number]
        return cast(Drawing, drawing).draw()._asdict()

    def answer_graphs_svg(self, name: str, stage: int, function: str, decision: int | None) -> Answer:
        focus = Focus(stage, stage, function, None, decision=decision)
        return {"text": self._pane(name).captioned(focus, is_whole=True).document()}

    def first_requests(self, focus: Focus) -> list[Request]:
        by_decision = focus.decision is not None
        return [
            ["graphs", self.name, focus.stage if by_decision else focus.twin, focus.function, by_decision]
        ]

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        """Graphs are packed by function instead."""

    def pack_function(self, ask: Ask, focus: Focus) -> None:
        for decision in (None, 0) if self.session.main.stages[focus.stage].steps else (None,):
            [request] = self.first_requests(focus._replace(decision=decision))
            sections = enumerate(ask(request).get("sections", ()))
            undrawn = (number for number, x in sections if "ids" in x and "picture" not in x)
            for number in islice(undrawn, _MOST_DRAWINGS_PACKED):
                ask(["drawing", *request[1:], number])

    def still(self, focus: Focus) -> list[Picture]:
        return [self.captioned(focus, is_whole=False)]

    def captioned(self, focus: Focus, is_whole: bool) -> Picture:
        """With a heading and the legend. Unless `is_whole`, it has one drawing: that of the subject."""
        model, decision = self.session.main.model(focus.stage), focus.decision
        graphs = self.graphs(focus.stage, focus.function, decision is not None)
        drawings = [section for section in graphs.sections if isinstance(section, Drawing)]
        kept = drawings if is_whole else ([d for d in drawings if focus.subject in d.ids] or drawings)[:1]
        parts: list[Picture] = []
        for section in graphs.sections:
            if isinstance(section, Group):
                parts += _summary(section, decision)
            elif section in kept:
                parts.append(at_decision(section.draw(), decision))
        if len(kept) < len(drawings):
            parts.append(
                text_lines([(f"… {counted(len(drawings) - len(kept), 'more graph')}", "ml-dim")], 560)
            )
        room = max([560, *(part.width or 0 for part in parts)])
        tallies = ((_count(spans, decision), noun) for noun, spans in graphs.tallies.items())
        caption = ", ".join(counted(count, noun) for count, noun in tallies if count) if parts else _EMPTY
        name = model.function_names[model.function(focus.function)]
        legend = "   ".join(f"{glyph} {words}" for glyph, _, words in graphs.legend)
        heading = text_lines([(f"@{name} · {model.stage.name} · {caption}", "ml-bold")], room, wrap=True)
        return stacked([heading, *parts, text_lines([(legend, "ml-dim")], room, wrap=True)], room)


def _section(section: Drawing | Group, is_drawn: bool) -> dict[str, Any]:
    """As static/panes/graph.js takes it."""
    if isinstance(section, Group):
        rows = [(span, _pieces(words)) for span, words in section.rows]
        return {**section._asdict(), "words": _pieces(section.words), "rows": rows}
    outline = {"ids": section.ids, "height": section.height, "decisions": section.decisions}
    return {**outline, "picture": section.draw()._asdict()} if is_drawn else outline


def _pieces(words: Words) -> list[str | tuple[int, str]]:
    return [word if isinstance(word, str) else (word.id, repr(word)) for word in words]


def _count(spans: Iterable[Span], decision: int | None) -> int:
    return sum(span.holds(decision) for span in spans)


def _summary(group: Group, decision: int | None) -> list[Picture]:
    count = _count((span for span, _ in group.rows), decision)
    words = "".join(word if isinstance(word, str) else repr(word) for word in group.words)
    line = f"{group.glyph} {counted(count, group.noun)} {words}" + (
        f" · {group.remark}" if group.remark else ""
    )
    return [text_lines([(line, "")], 560)] if count else []
