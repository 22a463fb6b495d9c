"""Places boxes and arrows with Graphviz. It sees only their sizes, so users' text never enters DOT."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import graphviz

from memlab.display import counted
from memlab.widgets.draw.graphviz_engine import run_graphviz
from memlab.widgets.draw.svg import (
    Decisions,
    Picture,
    during,
    element,
    small_width,
    stacked,
    text,
    text_lines,
)

_LINE = 14
_MOST_ARROWS = 90
_TOO_WIDE = 640

LabelLine = Sequence[tuple[str, Decisions]]  # what it says in turn


class Box(NamedTuple):
    """`body` is drawn with its top left corner at the origin."""

    body: str
    width: float
    height: float
    frames: tuple[Cluster, ...] = ()  # around it, outermost first


class Cluster(NamedTuple):
    """A titled frame around several boxes."""

    id: int
    title: str
    span: Decisions = (-1, None)


class Arrow(NamedTuple):
    tail: int
    head: int
    label: Sequence[LabelLine] = ()
    style: str = ""
    ids: Sequence[int] = ()  # it lights up with these
    tip: str = ""
    backwards: bool = False
    span: Decisions = (-1, None)


def draw_graph(boxes: Sequence[Box], arrows: Sequence[Arrow], hidden: int, may_turn: bool = False) -> Picture:
    """`hidden` counts the arrows that the caller left out. A wide graph may turn on its side."""
    shown = arrows[:_MOST_ARROWS]
    picture = _draw(boxes, shown, "TB")
    if may_turn and (picture.width or 0) > _TOO_WIDE:
        picture = min(picture, _draw(boxes, shown, "LR"), key=lambda each: each.width or 0)
    if hidden := hidden + len(arrows) - len(shown):
        note = text_lines([(f"{counted(hidden, 'more edge')} not shown", "ml-dim")], 220)
        return stacked([note, picture], 0)
    return picture


def _draw(boxes: Sequence[Box], arrows: Sequence[Arrow], direction: str) -> Picture:
    frames = list(dict.fromkeys(frame for box in boxes for frame in box.frames))
    layout = run_graphviz(_dot(boxes, arrows, frames, direction))
    _, _, width, height = _numbers(layout["bb"])
    placed = {item["name"]: item for item in layout.get("objects", ())}
    edges = (edge for edge in layout.get("edges", ()) if "pos" in edge)
    body = "".join(_arrow(arrows[int(edge["id"])], edge, height) for edge in edges)
    body += "".join(_frame(frame, placed[f"cluster{i}"], height) for i, frame in enumerate(frames))
    for i, box in enumerate(boxes):
        x, y = _numbers(placed[f"n{i}"]["pos"])
        corner = f"translate({x - box.width / 2:.0f} {height - y - box.height / 2:.0f})"
        body += element("g", box.body, transform=corner)
    return Picture(body, width + 1, height + 1)


def _dot(boxes: Sequence[Box], arrows: Sequence[Arrow], frames: list[Cluster], direction: str) -> str:
    font = {"fontname": "Courier", "fontsize": "11.5"}
    graph = graphviz.Digraph(
        graph_attr={"rankdir": direction, "nodesep": "0.2", "ranksep": "0.3", "labeljust": "r", **font},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowsize": "0.7", **font},
    )
    labels = [{"label": _room([frame.title])} for frame in frames]
    clusters = {f: graphviz.Digraph(f"cluster{i}", graph_attr=labels[i]) for i, f in enumerate(frames)}
    parents: dict[Cluster, graphviz.Digraph] = {}
    for i, box in enumerate(boxes):
        around = [graph, *(clusters[frame] for frame in box.frames)]
        parents.update(zip(box.frames, around))
        around[-1].node(f"n{i}", width=f"{box.width / 72:.3f}", height=f"{box.height / 72:.3f}")
    for frame in sorted(frames, key=frames.index, reverse=True):
        parents[frame].subgraph(clusters[frame])
    for i, arrow in enumerate(arrows):
        ends = (arrow.head, arrow.tail) if arrow.backwards else (arrow.tail, arrow.head)
        direction = "back" if arrow.backwards else "forward"
        graph.edge(*(f"n{end}" for end in ends), label=_room(_longest(arrow.label)), id=str(i), dir=direction)
    return str(graph.source)


def _longest(label: Sequence[LabelLine]) -> list[str]:
    return [max((words for words, _ in line), key=small_width) for line in label]


def _room(lines: Sequence[str]) -> str:
    """A label of the same size as these lines."""
    return r"\n".join("x" * (math.ceil(small_width(line) / 6.9) + 1) for line in lines)


def _numbers(listed: str) -> list[float]:
    return [float(number) for number in listed.split(",")]


def _frame(frame: Cluster, placed: Any, height: float) -> str:
    left, bottom, right, top = _numbers(placed["bb"])
    outline = element("rect", x=left, y=height - top, width=right - left, height=top - bottom, rx=8)
    title = text(frame.title, right - 8, height - top + 15, "ml-small ml-dim ml-halo ml-end")
    return during(
        element("g", outline + title, class_="ml-frame", data_id=frame.id), frame.span, foreshadowed=True
    )


def _arrow(arrow: Arrow, placed: Any, height: float) -> str:
    # Graphviz lists the arrow's tip first, as "e,x,y" or, if it points backwards, as "s,x,y".
    tip, *points = [(x, height - y) for x, y in map(_numbers, placed["pos"][2:].split())]
    curve = "M{:.1f} {:.1f}C".format(*points[0]) + " ".join(f"{x:.1f} {y:.1f}" for x, y in points[1:])
    x, y = points[0 if arrow.backwards else -1]
    across, down = (tip[1] - y) * 0.45, (x - tip[0]) * 0.45
    corners = (tip, (x + across, y + down), (x - across, y - down))
    head = " ".join(f"{a:.1f},{b:.1f}" for a, b in corners)
    body = element("path", d=curve) + element("polygon", points=head)
    if arrow.label:
        x, y = _numbers(placed["lp"])
        left = x - max(map(small_width, _longest(arrow.label))) / 2 + 1
        top = height - y - _LINE * len(arrow.label) / 2 + 11
        for i, line in enumerate(arrow.label):
            body += "".join(
                during(text(s, left, top + _LINE * i, "ml-small ml-halo"), span) for s, span in line
            )
    ids = " ".join(map(str, arrow.ids))
    drawn = element("g", body, arrow.tip, class_=f"ml-arrow {arrow.style}", data_ends=ids)
    return during(drawn, arrow.span, foreshadowed=True)
