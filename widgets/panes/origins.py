"""The origin graph: where each buffer of a function comes from, and the names it goes by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from memlab.display import size_in_words
from memlab.ir import Value
from memlab.widgets.draw.graph_layout import Arrow, Box, draw_graph
from memlab.widgets.draw.svg import (
    Picture,
    during,
    element,
    shortened,
    small_width,
    stacked,
    text,
    text_width,
)
from memlab.widgets.draw.wording import origin_look, place, source_in_words
from memlab.widgets.panes.graphs import Drawing, GraphPane, Group, Words
from memlab.widgets.panes.origin_names import Link, Name, OriginNames, about
from memlab.widgets.session.progress import Span, phases
from memlab.widgets.session.requests import Answer, Focus, Table
from memlab.widgets.session.stage_model import StageModel

_MOST_BOXES = 24  # in one drawing; a function with more has its plain families summed up
_MOST_VIEWS_IN_A_ROW = 6
_MOST_STUBS = 8
_ROOM = 440  # pixels across, into which small families are packed
_BOX_HEIGHT = 36
_EDGE_MEANINGS = {
    "view": "{target} is a view of {source}",
    "select": "{target} may be {source}, as {op} chooses",
    "branch": "{op} passes {source} to the block argument {target}",
    "yield": "{op} hands {source} on as {target}",
    "call": "the call may give {source} back as {target}",
    "clone": "{target} is a new buffer, copied from {source}",
    "memory": "{source} is stored in memory, from which {target} is loaded",
    "handle": "{target} refers to the memory of {source}",
}

Family = list[int]  # the ids of a connected part of the graph, in program order


class OriginsPane(GraphPane):
    name, label = "origins", "Origins"
    about = "Where each buffer comes from, and its other names"

    def graphs(self, stage: int, function: str, by_decision: bool) -> OriginGraphs:
        return self.session.main.model(stage).cached(OriginGraphs, function, by_decision)

    def answer_buffers(self, stage: int, function: str) -> Answer:
        return self.session.main.model(stage).cached(OriginNames, function).aliases_answer()

    def to_frame(self, focus: Focus) -> Table:
        return self.session.main.model(focus.stage).cached(OriginNames, focus.function).to_frame()


class OriginGraphs:
    """A family is *plain* if it is only buffers and their views. In a large function these go into groups."""

    def __init__(self, stage: StageModel, function: str, by_decision: bool) -> None:
        now = stage.cached(OriginNames, function)
        names, links = (
            now.since(stage.cached_before(OriginNames, function), stage.progress)
            if by_decision
            else now.whole()
        )
        self._names: dict[int, list[Name]] = {}
        for name in names:
            self._names.setdefault(name.value.id, []).append(name)
        self._links: dict[int, list[Link]] = {key: [] for key in self._names}
        for link in links:
            for end in _ends(link):
                self._links[end].append(link)
        families = self._families()
        plain = [family for family in families if len(self._names) > _MOST_BOXES and self._is_plain(family)]
        grouped = {key for family in plain for key in family}
        self.sections: list[Drawing | Group] = [
            *self._groups([name for name in names if name.origin and name.value.id in grouped]),
            *self._drawings([family for family in families if family[0] not in grouped]),
        ]
        self.tallies = {"origin": [n.span for n in names if n.origin], "name": [n.span for n in names]}
        self.legend = list(dict.fromkeys(_look(name) for name in names if name.origin))

    def _families(self) -> list[Family]:
        rank = {key: i for i, key in enumerate(self._names)}
        families: list[Family] = []
        seen: set[int] = set()
        for start in self._names:
            if start not in seen:
                family = [start]
                seen.add(start)
                for key in family:
                    found = {end for link in self._links[key] for end in _ends(link)} - seen
                    seen |= found
                    family += found
                families.append(sorted(family, key=rank.__getitem__))
        return families

    def _sources(self, key: int) -> list[Link]:
        return [link for link in self._links[key] if link.edge.target.id == key]

    def _is_plain(self, family: Family) -> bool:
        only_views = all(link.edge.kind == "view" for key in family for link in self._links[key])
        return only_views and all(self._names[key][0].origin or self._sources(key) for key in family)

    def _views(self, root: Name) -> list[tuple[Value, Span]]:
        """The views of a buffer and of its views, each with the span in which it is one."""
        found = [(root.value, root.span)]
        for value, span in found:
            for edge, linked in self._links[value.id]:
                if (
                    edge.source.id == value.id
                    and edge.target.id != root.value.id
                    and (both := span.meet(linked))
                ):
                    found.append((edge.target, both))
        return found[1:]

    def _groups(self, roots: Sequence[Name]) -> list[Group]:
        """One for each kind of origin, with views and without, then one for each buffer with many views."""
        alike: dict[tuple[bool, tuple[str, str, str]], list[tuple[Span, Words]]] = {}
        fans = []
        for root in roots:
            views, (glyph, style, kind) = self._views(root), _look(root)
            if len(views) > _MOST_VIEWS_IN_A_ROW:
                rows: list[tuple[Span, Words]] = [
                    (s, [view, f" {_maker(view)} · {place(view)}"]) for view, s in views
                ]
                fans.append(Group(glyph, style, "view", ["of ", root.value], _detail(root), rows))
                continue
            facts = " · ".join(filter(None, [_size(root), place(root.value), source_in_words(root.value)]))
            for span, present in phases(root.span, views):
                others = [word for i, view in enumerate(present) for word in (", " if i else " → ", view)]
                row: Words = [root.value, *others, f" {facts}"]
                alike.setdefault((bool(present), (glyph, style, kind)), []).append((span, row))
        return [
            Group(glyph, style, "buffer", ["with views" if viewed else "with no other name"], kind, rows)
            for (viewed, (glyph, style, kind)), rows in sorted(alike.items(), key=lambda item: item[0])
        ] + fans

    def _drawings(self, families: Sequence[Family]) -> Iterator[Drawing]:
        """Each holds whole families where it can."""
        batches: list[list[Family]] = []
        for family in sorted(families, key=self._interest):
            for part in (family[i : i + _MOST_BOXES] for i in range(0, len(family), _MOST_BOXES)):
                if not batches or sum(map(len, batches[-1])) + len(part) // 2 >= _MOST_BOXES:
                    batches.append([])
                batches[-1].append(part)
        for batch in batches:
            ids = [key for part in batch for key in part]
            yield Drawing(ids, len(ids) * _BOX_HEIGHT, partial(self._draw, batch))

    def _interest(self, family: Family) -> tuple[bool, ...]:
        """Sort key: families with a merge, then those with an allocation, and single buffers last."""
        merges = any(len(self._sources(key)) > 1 for key in family)
        allocates = any(name.origin and name.origin.is_local for key in family for name in self._names[key])
        return len(family) == 1, not merges, not allocates

    def _draw(self, families: Sequence[Family]) -> Picture:
        shelves: list[Picture] = []
        for drawn in map(self._draw_family, families):
            used = (shelves[-1].width or 0) + 14 if shelves else _ROOM
            if used + (drawn.width or 0) > _ROOM:
                shelves.append(drawn)
            else:
                body = shelves[-1].body + drawn.placed(used, 0, 0)
                height = max(shelves[-1].height, drawn.height)
                shelves[-1] = Picture(body, used + (drawn.width or 0), height)
        return stacked(shelves, 0)

    def _draw_family(self, family: Family) -> Picture:
        boxes = [_name_box(self._names[key]) for key in family]
        index = {key: i for i, key in enumerate(family)}
        links = list(dict.fromkeys(link for key in family for link in self._links[key]))
        if not links:
            return Picture(boxes[0].body, boxes[0].width, boxes[0].height)
        elsewhere = dict.fromkeys(end for link in links for end in _ends(link) if end not in index)
        for key in list(elsewhere)[:_MOST_STUBS]:
            index[key] = len(boxes)
            boxes.append(_stub(self._names[key][-1]))
        arrows = [_arrow(link, index) for link in links if all(end in index for end in _ends(link))]
        return draw_graph(boxes, arrows, len(links) - len(arrows), may_turn=True)


def _ends(link: Link) -> tuple[int, int]:
    return link.edge.source.id, link.edge.target.id


def _look(name: Name) -> tuple[str, str, str]:
    assert name.origin
    return origin_look(name.origin.kind, bool(name.value.op and name.value.op.generated))


def _size(name: Name) -> str:
    return size_in_words(name.size) if name.origin and name.origin.is_local else ""


def _maker(value: Value) -> str:
    if value.op:
        return value.op.name.removeprefix("memref.").replace("extract_strided_metadata", "base buffer")
    return f"of {value.block.region.op.name}" if value.block.is_entry else f"of {value.block!r}"


def _detail(name: Name) -> str:
    if not name.origin:
        return _maker(name.value)
    return name.origin.symbol or " · ".join(filter(None, (name.origin.kind, _size(name))))


def _title(name: Name) -> str:
    return shortened(f"{_look(name)[0]} {name.value!r}" if name.origin else repr(name.value), 26)


def _name_box(names: Sequence[Name]) -> Box:
    """The names that one value has in turn share a place."""
    texts = [(_title(name), shortened(_detail(name), 24)) for name in names]
    width = max(max(text_width(title), small_width(detail)) for title, detail in texts) + 18
    body = ""
    for name, (title, detail) in zip(names, texts):
        value, style = name.value, f"ml-origin {_look(name)[1]}" if name.origin else ""
        tip = f"{value!r} : {value.type}\n{about(value)}"
        box = element("g", _box_body(title, detail, width), tip, class_=f"ml-box {style}", data_id=value.id)
        body += during(box, name.span, foreshadowed=len(names) == 1)
    return Box(body, width, _BOX_HEIGHT)


def _stub(name: Name) -> Box:
    title, detail = shortened(repr(name.value), 26), "in another graph"
    width = max(text_width(title), small_width(detail)) + 18
    box = element("g", _box_body(title, detail, width), class_="ml-box ml-stub", data_id=name.value.id)
    return Box(during(box, name.span, foreshadowed=True), width, _BOX_HEIGHT)


def _box_body(title: str, detail: str, width: float) -> str:
    outline = element("rect", width=width, height=_BOX_HEIGHT, rx=6)
    return outline + text(title, 9, 15, "ml-name") + text(detail, 9, 29, "ml-small ml-dim")


def _arrow(link: Link, index: dict[int, int]) -> Arrow:
    edge, (source, target) = link.edge, _ends(link)
    label = "init" if edge.kind == "yield" and edge.op.regions else edge.kind
    tip = _EDGE_MEANINGS[edge.kind].format(source=edge.source, target=edge.target, op=edge.op.name)
    style = "ml-dashed" if edge.kind == "clone" else ""
    return Arrow(
        index[source], index[target], [[(label, link.span)]], style, (source, target), tip, span=link.span
    )
