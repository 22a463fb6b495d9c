"""The workbench as one page: the same front end, with the answers that a kernel would give."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from html import escape
from itertools import combinations
from typing import Any

from memlab.widgets.draw.assets import script, style
from memlab.widgets.session.requests import Answer, Ask, Focus, Pane, Request, Session, as_json

Progress = Callable[[list[int]], Iterable[int]]
Job = Callable[[], list[str]]
# It may start the jobs, and gives for each what finishes it.
Beside = Callable[[Sequence[Job]], AbstractContextManager[Sequence[Job]]]
_MOST_CHARACTERS = 80_000_000  # of answers, which pack to about a twentieth
_COMPRESSION = 4  # in half the time of gzip's usual level
_MOST_OPS = 50_000  # in all stages of a large program; past that, a page holds two stages as they open
_ABRIDGED = (
    "The program is large, so this page holds only the open panes, at the opening stage and the last. "
    "A notebook shows the rest."
)
_MOST_FUNCTIONS = 200  # of one stage
_VISITS_PER_OP, _SMALL = 10, 2000  # a stage with fewer ops counts as having that many
_MOST_COMPARED = 40  # buffers of one function, of which every pair is answered

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="memlab report, version 1">
<link rel="icon" href="data:,">
<title>{title} · memlab</title>
<style>{style}</style>
<body class="ml-page">
<noscript>This page needs JavaScript.</noscript>
<script type="module">{script}
started.open("{packed}");
</script>
</body>
</html>
"""


def report_page(session: Session, traits: Mapping[str, Any], progress: Progress, beside: Beside) -> str:
    outline = {**session.main.outline(), "tabs": True}
    packer = _Packer(session)
    panes = [type(pane)(session) for pane in session.panes.values()]  # new ones, since packing may keep state
    stages, main = outline["stages"], session.main
    opening = next(i for i, stage in enumerate(stages) if traits["step"] <= stage["last"])
    # The stages nearest to the one on show come first, so they are whole even if the page fills up.
    order = sorted(range(len(stages)), key=lambda i: (i < opening - 1, abs(i - opening)))
    foci = {i: Focus(i, stages[i]["twin"], traits["function"], traits["inputs"]) for i in order}
    if main.is_large and main.op_count(opening) * len({stage["twin"] for stage in stages}) > _MOST_OPS:
        outline["summary"] = f"{outline['summary']} {_ABRIDGED}".lstrip()
        ends = list(dict.fromkeys([opening, len(stages) - 1]))
        with beside([partial(_packed_verdict, session, ends[-1])]) as apart:
            for i in progress(ends):
                main.turn_to(i, is_check=False)
                _pack_first_sight(
                    packer, [p for p in panes if p.name in traits["panes"]], foci[i], stages[i]["listed"]
                )
            packer.include(apart)
    else:
        # The last pane, Compare, has the longest job, which must start first.
        with beside([partial(_packed_apart, session, pane) for pane in reversed(panes)]) as apart:
            for i in progress(order):
                _pack_stage(packer, panes, foci[i], stages[i]["listed"])
            for pane in panes:
                pane.pack_last(packer.ask)
            packer.include(apart)
    head = json.dumps({"outline": outline, "traits": traits})[:-1]
    data = f'{head}, "known": [{",".join(packer.entries)}]}}'
    packed = base64.b64encode(gzip.compress(data.encode(), _COMPRESSION, mtime=0)).decode()
    code = script("offline.js", session.tabs())
    return _PAGE.format(title=escape(outline["name"]), style=style(), script=code, packed=packed)


def _packed_apart(session: Session, pane: Pane) -> list[str]:
    packer = _Packer(session)
    pane.pack_apart(packer.ask)
    return packer.entries


def _packed_verdict(session: Session, stage: int) -> list[str]:
    packer = _Packer(session)
    packer.add(["verdict", "main", stage])
    return packer.entries


def _pack_first_sight(packer: _Packer, open_panes: Sequence[Pane], focus: Focus, listed: int) -> None:
    packer.add(["summary", "main", focus.stage])
    packer.add(["listing", "main", listed])
    for pane in open_panes:
        pane.pack_stage(packer.ask, focus)
        for request in pane.first_requests(focus):
            packer.ask(request)


def _pack_stage(packer: _Packer, panes: Sequence[Pane], focus: Focus, listed: int) -> None:
    packer.add(["summary", "main", focus.stage])
    packer.add(["verdict", "main", focus.stage])
    for pane in panes:
        pane.pack_stage(packer.ask, focus)
    functions = packer.ask(["listing", "main", listed]).get("functions", ())
    for function in dict.fromkeys([focus.function, *_affordable(packer.session, focus.twin, functions)]):
        for pane in panes:
            pane.pack_function(packer.ask, focus._replace(function=function))
        _pack_selections(packer.ask, focus.twin, function)


def _affordable(session: Session, stage: int, functions: Sequence[str]) -> Iterator[str]:
    """The first functions. Drawing one takes work for its callees too, which adds up in a deep chain."""
    room = _VISITS_PER_OP * max(session.main.op_count(stage), _SMALL)
    for function in functions[:_MOST_FUNCTIONS]:
        room -= session.main.model(stage).ops_reached(function)
        if room < 0:
            return
        yield function


class _Packer:
    """Collects each request with its answer, as JSON in `entries`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._size = 0
        self._answers: dict[str, Answer] = {}
        self.entries: list[str] = []

    def add(self, request: Request) -> Answer:
        key = json.dumps(request)
        if key not in self._answers:
            self._answers[key] = self.session.answer(request)
            self.entries.append(as_json([request, self._answers[key]]))
            self._size += len(self.entries[-1])
        return self._answers[key]

    def ask(self, request: Request) -> Answer:
        """Like `add`, but it does nothing once the page is full."""
        return self.add(request) if self._size <= _MOST_CHARACTERS else {}

    def include(self, jobs: Sequence[Job]) -> None:
        """Take the entries that the jobs give, as far as there is room."""
        for job in jobs:
            for entry in job() if self._size <= _MOST_CHARACTERS else ():
                if self._size <= _MOST_CHARACTERS:
                    self.entries.append(entry)
                    self._size += len(entry)


def _pack_selections(ask: Ask, stage: int, function: str) -> None:
    values = ask(["buffers", stage, function]).get("values", {})
    buffers = sorted(id_ for id_, (*_, is_buffer) in values.items() if is_buffer)
    if len(buffers) <= _MOST_COMPARED:
        for pair in combinations(buffers, 2):
            ask(["same", stage, *pair])
