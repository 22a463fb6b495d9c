"""The workbench as one page: the same front end, with the answers that a kernel would give."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from html import escape
from itertools import combinations
from typing import Any

from memlab.widgets.draw.assets import script, style
from memlab.widgets.session.requests import Answer, Ask, Focus, Pane, Request, Session, as_json

Progress = Callable[[list[int]], Iterable[int]]
Work = Callable[[], list[str]]
Beside = Callable[[Work], AbstractContextManager[Work]]  # may start the work, and gives what finishes it
_MOST_CHARACTERS = 80_000_000  # of answers, which pack to about a twentieth
_COMPRESSION = 4  # in half the time of gzip's usual level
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
    with beside(partial(_packed_apart, session, panes)) as apart:
        _pack_stages(packer, panes, outline["stages"], traits, progress)
        for pane in panes:
            pane.pack_last(packer.ask)
        packer.include(apart)
    head = json.dumps({"outline": outline, "traits": traits})[:-1]
    data = f'{head}, "known": [{",".join(packer.entries)}]}}'
    packed = base64.b64encode(gzip.compress(data.encode(), _COMPRESSION, mtime=0)).decode()
    code = script("offline.js", session.tabs())
    return _PAGE.format(title=escape(outline["name"]), style=style(), script=code, packed=packed)


def _packed_apart(session: Session, panes: Sequence[Pane]) -> list[str]:
    packer = _Packer(session)
    for pane in panes:
        pane.pack_apart(packer.ask)
    return packer.entries


def _pack_stages(
    packer: _Packer,
    panes: Sequence[Pane],
    stages: Sequence[Any],
    traits: Mapping[str, Any],
    progress: Progress,
) -> None:
    """Stages nearest to the one on show are packed first, so they are whole even if the page fills up."""
    opening = next(i for i, stage in enumerate(stages) if traits["step"] <= stage["last"])
    for stage in progress(sorted(range(len(stages)), key=lambda i: (i < opening - 1, abs(i - opening)))):
        packer.add(["summary", "main", stage])
        packer.add(["verdict", "main", stage])
        focus = Focus(stage, stages[stage]["twin"], traits["function"], traits["inputs"])
        for pane in panes:
            pane.pack_stage(packer.ask, focus)
        functions = packer.ask(["listing", "main", stages[stage]["listed"]]).get("functions", ())
        for function in dict.fromkeys([focus.function, *functions]):
            for pane in panes:
                pane.pack_function(packer.ask, focus._replace(function=function))
            _pack_selections(packer.ask, focus.twin, function)


class _Packer:
    """Collects each request with its answer, as JSON in `entries`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._size = 0
        self._answers: dict[str, Answer] = {}
        self.entries: list[str] = []

    def add(self, request: Request) -> Answer:
        key = json.dumps(request)
        if key not in self._answers:
            self._answers[key] = self._session.answer(request)
            self.entries.append(as_json([request, self._answers[key]]))
            self._size += len(self.entries[-1])
        return self._answers[key]

    def ask(self, request: Request) -> Answer:
        """Like `add`, but it does nothing once the page is full."""
        return self.add(request) if self._size <= _MOST_CHARACTERS else {}

    def include(self, work: Work) -> None:
        """Take the entries that `work` gives, as far as there is room."""
        for entry in work() if self._size <= _MOST_CHARACTERS else ():
            if self._size <= _MOST_CHARACTERS:
                self.entries.append(entry)
                self._size += len(entry)


def _pack_selections(ask: Ask, stage: int, function: str) -> None:
    values = ask(["buffers", stage, function]).get("values", {})
    buffers = sorted(id_ for id_, (*_, is_buffer) in values.items() if is_buffer)
    if len(buffers) <= _MOST_COMPARED:
        for pair in combinations(buffers, 2):
            ask(["same", stage, *pair])
