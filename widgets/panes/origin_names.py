"""The names that a function's buffers go by, and the edges between them, at one stage or through a pass."""

from __future__ import annotations

from typing import Any, NamedTuple

from memlab.analysis import Edge
from memlab.analysis.flow import Origin
from memlab.ir import Value
from memlab.semantics.resources.sizes import static_bytes
from memlab.widgets.draw.wording import full_place, made_by, source_in_words
from memlab.widgets.session.progress import ALWAYS, Progress, Span
from memlab.widgets.session.requests import Table, table
from memlab.widgets.session.stage_model import StageModel


class Name(NamedTuple):
    """A value during a span. One that a pass turns from an allocation into a view is two names."""

    value: Value
    origin: Origin | None
    size: int | None  # in bytes, if it is a constant
    span: Span = ALWAYS

    @property
    def identity(self) -> tuple[int, str]:
        """The op that defines it and the kind of origin that it is."""
        return self.value.op.id if self.value.op else 0, self.origin.kind if self.origin else ""


class Link(NamedTuple):
    edge: Edge
    span: Span = ALWAYS


class OriginNames:
    """`values` are in program order."""

    def __init__(self, stage: StageModel, function: str) -> None:
        self._contracts = stage.program.contracts
        self._origins = stage.program.analysis.origins(stage.function(function))
        self._flow = flow = self._origins.flow
        self.edges = {(e.source.id, e.target.id, e.kind): e for e in flow.edges}
        linked = {*flow.entries, *(end for edge in flow.edges for end in (edge.source, edge.target))}
        ops = flow.function.walk()[1:]
        defined = (v for op in ops for v in (*(op.block.args if op is op.block.ops[0] else ()), *op.results))
        self.values = [value for value in defined if value in linked]

    def name(self, value: Value) -> Name:
        entries = self._flow.entries.get(value)
        return Name(value, entries[0] if entries else None, static_bytes(value, self._contracts))

    def whole(self) -> tuple[list[Name], list[Link]]:
        return [self.name(value) for value in self.values], [Link(edge) for edge in self.edges.values()]

    def since(self, before: OriginNames | None, progress: Progress) -> tuple[list[Name], list[Link]]:
        """What this stage has and what the one before had, each with its span."""
        old = {value.id: before.name(value) for value in before.values} if before else {}
        names: list[Name] = []
        for value in self.values:
            names += _in_turn(old.pop(value.id, None), self.name(value), progress)
        names += [each for name in old.values() for each in _in_turn(name, None, progress)]
        old_edges = before.edges if before else {}
        links = [
            Link(edge, ALWAYS if key in old_edges else Span(_changed_at(edge, progress)))
            for key, edge in self.edges.items()
        ]
        gone = (edge for key, edge in old_edges.items() if key not in self.edges)
        return names, links + [Link(edge, Span(until=_changed_at(edge, progress))) for edge in gone]

    def aliases_answer(self) -> dict[str, Any]:
        """The values and edges from which static/core/selection.js finds the aliases of a selection."""
        edges = [[source, target] for source, target, kind in self.edges if kind != "clone"]
        return {"values": {value.id: self._facts(value) for value in self.values}, "edges": edges}

    def _facts(self, value: Value) -> list[object]:
        root, op = self._origins.root(value).id, value.op.id if value.op else 0
        return [repr(value), value.type.text, about(value), root, op, value.type.is_buffer]

    def to_frame(self) -> Table:
        """One row per origin, and one per edge."""
        rank = {value: i for i, value in enumerate(self.values)}
        rows: list[tuple[Value, str, Value | None]] = [
            (origin.value, origin.kind, None) for origins in self._flow.entries.values() for origin in origins
        ]
        rows += [(edge.target, edge.kind, edge.source) for edge in self.edges.values()]
        rows.sort(key=lambda row: rank[row[0]])
        cells = [(repr(value), kind, source and repr(source), value.line) for value, kind, source in rows]
        return table(cells, columns=["buffer", "kind", "source", "line"])


def _in_turn(old: Name | None, new: Name | None, progress: Progress) -> list[Name]:
    """What one value is before the pass and after it, each with its span."""
    name = new or old
    assert name
    if old and new and old.identity == new.identity:
        return [new]
    if (span := progress.value_span(name.value)) != ALWAYS:
        return [name._replace(span=span)]
    decision = progress.changed_at(name.value.op or name.value.block.region.op)
    sides = (old, Span(until=decision)), (new, Span(decision))
    return [side._replace(span=span) for side, span in sides if side]


def _changed_at(edge: Edge, progress: Progress) -> int:
    """The decision that makes or ends an edge which only one of the two stages has."""
    spans = (progress.value_span(end) for end in (edge.source, edge.target))
    births = [span.since for span in spans if span.since >= 0]
    return max([progress.changed_at(edge.op), *births])


def about(value: Value) -> str:
    op = value.op
    if op and op.generated:
        cause = f", for {source_in_words(value)}" if value.source else ""
        return f"{op.name}, made by {made_by(op)}{cause}"
    return f"{op.name if op else 'argument'}, {full_place(value)}"
