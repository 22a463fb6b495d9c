"""The workbench as one page: the same front end, with the answers that a kernel would give."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from itertools import combinations
from typing import Any

from memlab.widgets.draw.assets import script, style
from memlab.widgets.panes.runs import STOPPED
from memlab.widgets.session.requests import Answer, Questions
from memlab.widgets.session.stage_model import PICTURES, Inputs

from memlab.ir import Type

Question = list[Any]
_MOST_CHARACTERS = 80_000_000  # of answers, which pack to about a twentieth
_MOST_COMPARED = 40  # buffers of one function, of which every pair is answered
_MOST_REPLAYS = 8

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
(await load(SOURCES, "offline.js")).open("{packed}");
</script>
</body>
</html>
"""


def report_page(
    questions: Questions, traits: Mapping[str, Any], progress: Callable[[list[int]], Iterable[int]]
) -> str:
    """Stages nearest to the one on show come first, so those are whole even if the page fills up."""
    outline = {**questions.main.outline(), "tabs": True}
    opening = next(i for i, stage in enumerate(outline["stages"]) if traits["step"] <= stage["last"])
    stages = sorted(
        range(len(outline["stages"])), key=lambda stage: (stage < opening - 1, abs(stage - opening))
    )
    packer = _Packer(questions)
    for stage in progress(stages):
        packer.ask(["summary", "main", stage])
        packer.ask(["verdict", "main", stage])
        packer.follow(_about_stage(packer, stage, outline["stages"][stage], traits))
    packer.follow(_comparison(packer, len(stages)))
    head = json.dumps({"outline": outline, "traits": traits})[:-1]
    data = f'{head}, "known": [{",".join(packer.entries)}]}}'
    packed = base64.b64encode(gzip.compress(data.encode(), 6, mtime=0)).decode()
    return _PAGE.format(title=escape(outline["name"]), style=style(), script=script(), packed=packed)


class _Packer:
    """`last` is the latest answer, from which the next questions follow."""

    def __init__(self, questions: Questions) -> None:
        self._questions = questions
        self._size = 0
        self._answers: dict[str, Answer] = {}
        self.entries: list[str] = []
        self.last: Answer = {}
        self.slow: set[str] = set()  # functions whose run did not finish

    def ask(self, question: Question) -> None:
        key = json.dumps(question)
        if key not in self._answers:
            self._answers[key] = self._questions.answer(question)
            self.entries.append(json.dumps([question, self._answers[key]], separators=(",", ":")))
            self._size += len(self.entries[-1])
        self.last = self._answers[key]

    def follow(self, questions: Iterable[Question]) -> None:
        for question in questions:
            if self._size > _MOST_CHARACTERS:
                return
            self.ask(question)


def _about_stage(
    packer: _Packer, index: int, outline: Mapping[str, Any], traits: Mapping[str, Any]
) -> Iterator[Question]:
    yield ["faults", index]
    yield from (["replay", index, i] for i in range(min(len(packer.last.get("cards", ())), _MOST_REPLAYS)))
    yield ["listing", "main", outline["listed"]]
    stage = outline["twin"]
    for function in dict.fromkeys([traits["function"], *packer.last.get("functions", ())]):
        yield ["inputs", stage, function]
        for view in PICTURES:
            yield from _pages(packer, view, stage, function, None)
        if function not in packer.slow:
            yield from _pages(packer, "timeline", stage, function, traits["inputs"] or {})
            if packer.last.get("outcome", "").startswith(STOPPED):
                packer.slow.add(function)
        yield ["buffers", stage, function]
        ids = sorted(id_ for id_, facts in packer.last.get("values", {}).items() if Type(facts[1]).is_buffer)
        if len(ids) <= _MOST_COMPARED:
            yield from (["same", stage, *pair] for pair in combinations(ids, 2))


def _pages(packer: _Packer, view: str, stage: int, function: str, inputs: Inputs) -> Iterator[Question]:
    yield ["picture", view, stage, function, 0, inputs]
    pages = range(1, len(packer.last.get("pages", ())))
    yield from (["picture", view, stage, function, page, inputs] for page in pages)


def _comparison(packer: _Packer, stages: int) -> Iterator[Question]:
    yield ["outline", "other"]
    others = len(packer.last.get("stages", ()))
    for back in range(1, max(stages, others) + 1):
        yield from [["total", "main", stages - back]] * (back <= stages)
        yield from (
            [topic, "other", others - back] for topic in ("total", "summary", "verdict") if back <= others
        )
