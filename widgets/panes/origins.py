"""The origin graph: where each buffer of a function comes from, and the names it goes by."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from memlab.analysis import Edge
from memlab.analysis.flow import reach
from memlab.display import counted
from memlab.ir import Value
from memlab.widgets.draw.graph_layout import Arrow, Box, draw_graph
from memlab.widgets.draw.svg import Picture, element, shortened, small_width, stacked, text, text_width
from memlab.widgets.draw.wording import made_by, origin_look, place, size_in_words
from memlab.widgets.panes.pictures import PicturePane
from memlab.widgets.session.requests import Answer, Inputs, Table, table
from memlab.widgets.session.stage_model import StageModel

_PAGE = 24  # boxes
_MOST_STUBS = 8
_ROOM = 440  # pixels across, into which small families are packed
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


class OriginsPane(PicturePane):
    name, label = "origins", "Origins"
    about = "Where each buffer comes from, and its other names"

    def model(self, stage: int, function: str, inputs: Inputs = None) -> OriginsModel:
        return self.session.main.model(stage).cached(OriginsModel, function)

    def answer_buffers(self, stage: int, function: str) -> Answer:
        return self.model(stage, function).aliases_answer()


class OriginsModel:
    """A *family* is a connected part of the graph. Pages hold whole families where they can."""

    def __init__(self, stage: StageModel, function: str) -> None:
        self.origins = origins = stage.program.analysis.origins(stage.function(function))
        self.flow = flow = origins.flow
        self.edges = list({(e.source, e.target, e.kind): e for e in flow.edges}.values())
        self._edges_at: dict[Value, list[Edge]] = {value: [] for value in flow.entries}
        for edge in self.edges:
            self._edges_at.setdefault(edge.source, []).append(edge)
            self._edges_at.setdefault(edge.target, []).append(edge)
        ops = flow.function.walk()[1:]
        defined = (v for op in ops for v in (*(op.block.args if op is op.block.ops[0] else ()), *op.results))
        self.values = [value for value in defined if value in self._edges_at]
        self._rank = {value: i for i, value in enumerate(self.values)}

    @cached_property
    def pages(self) -> list[list[list[Value]]]:
        families: list[list[Value]] = []
        seen: set[Value] = set()
        for value in self.values:
            if value not in seen:
                family = sorted(reach([value], self._neighbours), key=self._rank.__getitem__)
                seen.update(family)
                families += [family[i : i + _PAGE] for i in range(0, len(family), _PAGE)]
        families.sort(key=self._page_order)
        pages: list[list[list[Value]]] = [[]]
        for family in families:
            if sum(map(len, pages[-1])) + len(family) // 2 >= _PAGE:
                pages.append([])
            pages[-1].append(family)
        return pages

    def _page_order(self, family: Sequence[Value]) -> tuple[bool, ...]:
        """Sort key: families with a merge, then allocations with a few views, and single buffers last."""
        merges = any(len(self.flow.sources.get(value, ())) > 1 for value in family)
        is_fan = not merges and len(family) > _PAGE // 2
        return len(family) == 1, not merges, not any(map(self.origins.is_allocation, family)), is_fan

    def _neighbours(self, value: Value) -> list[Value]:
        return [end for edge in self._edges_at[value] for end in (edge.source, edge.target)]

    def page_index(self) -> list[list[int]]:
        return [[value.id for family in page for value in family] for page in self.pages]

    def caption(self, page: int) -> str:
        shown, origins = sum(map(len, self.pages[page])), counted(len(self.flow.entries), "origin")
        names = counted(len(self.values), "name")
        return f"{origins}, {names}" if len(self.pages) == 1 else f"{shown} of {names} shown · {origins}"

    def legend(self, page: int) -> list[tuple[str, str, str]]:
        looks = (self._look(value) for family in self.pages[page] for value in family)
        return list(dict.fromkeys(look for look in looks if look))

    def picture(self, page: int) -> Picture:
        shelves: list[Picture] = []
        for drawn in map(self._draw_family, self.pages[page]):
            used = (shelves[-1].width or 0) + 14 if shelves else _ROOM
            if used + (drawn.width or 0) > _ROOM:
                shelves.append(drawn)
            else:
                body = shelves[-1].body + drawn.placed(used, 0, 0)
                height = max(shelves[-1].height, drawn.height)
                shelves[-1] = Picture(body, used + (drawn.width or 0), height)
        return stacked(shelves, 0)

    def _draw_family(self, family: Sequence[Value]) -> Picture:
        boxes = [self._box(value) for value in family]
        index = {value: i for i, value in enumerate(family)}
        edges = list(dict.fromkeys(edge for value in family for edge in self._edges_at[value]))
        if not edges:
            return Picture(boxes[0].body, boxes[0].width, boxes[0].height)
        elsewhere = dict.fromkeys(end for e in edges for end in (e.source, e.target) if end not in index)
        for value in list(elsewhere)[:_MOST_STUBS]:
            index[value] = len(boxes)
            boxes.append(_box(value, repr(value), "on another page", "ml-stub", ""))
        arrows = [
            Arrow(
                index[edge.source],
                index[edge.target],
                ["init" if edge.kind == "yield" and edge.op.regions else edge.kind],
                "ml-dashed" if edge.kind == "clone" else "",
                (edge.source.id, edge.target.id),
                _EDGE_MEANINGS[edge.kind].format(source=edge.source, target=edge.target, op=edge.op.name),
            )
            for edge in edges
            if edge.source in index and edge.target in index
        ]
        return draw_graph(boxes, arrows, len(edges) - len(arrows), may_turn=True)

    def _look(self, value: Value) -> tuple[str, str, str] | None:
        entries = self.flow.entries.get(value)
        return origin_look(entries[0].kind, bool(value.op and value.op.generated)) if entries else None

    def _box(self, value: Value) -> Box:
        look = self._look(value)
        if look:
            origin = self.flow.entries[value][0]
            size = size_in_words(value.type.shaped.total_bytes) if origin.is_local else ""
            detail = origin.symbol or " · ".join(filter(None, (origin.kind, size)))
        elif value.op:
            detail = value.op.name.removeprefix("memref.").replace("extract_strided_metadata", "base buffer")
        else:
            block = value.block
            detail = f"of {block.region.op.name}" if block.is_entry else f"of {block!r}"
        title, style = (f"{look[0]} {value!r}", f"ml-origin {look[1]}") if look else (repr(value), "")
        return _box(value, title, detail, style, f"{value!r} : {value.type}\n{self.about(value)}")

    def about(self, value: Value) -> str:
        op = value.op
        if op and op.generated:
            return f"{op.name}, made by {made_by(op)}"
        return f"{op.name if op else 'argument'}, {place(value)}"

    def aliases_answer(self) -> dict[str, Any]:
        """The values and edges from which static/core/selection.js finds the aliases of a selection."""
        edges = [[edge.source.id, edge.target.id] for edge in self.edges if edge.kind != "clone"]
        return {"values": {value.id: self._facts(value) for value in self.values}, "edges": edges}

    def _facts(self, value: Value) -> list[object]:
        root, op = self.origins.root(value).id, value.op.id if value.op else 0
        return [repr(value), value.type.text, self.about(value), root, op, value.type.is_buffer]

    def to_frame(self) -> Table:
        """One row per origin, and one per edge."""
        entries = (origin for origins in self.flow.entries.values() for origin in origins)
        rows = [(o.value, o.kind, None) for o in entries] + [(e.target, e.kind, e.source) for e in self.edges]
        rows.sort(key=lambda row: self._rank[row[0]])
        cells = [(repr(value), kind, source and repr(source), value.line) for value, kind, source in rows]
        return table(cells, columns=["buffer", "kind", "source", "line"])


def _box(value: Value, title: str, detail: str, style: str, tip: str) -> Box:
    title, detail = shortened(title, 26), shortened(detail, 24)
    width = max(text_width(title), small_width(detail)) + 18
    body = element("rect", width=width, height=36, rx=6)
    body += text(title, 9, 15, "ml-name") + text(detail, 9, 29, "ml-small ml-dim")
    return Box(element("g", body, tip, class_=f"ml-box {style}", data_id=value.id), width, 36)
