"""The picture that stands for a view where there is no kernel, as on GitHub."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memlab.widgets.draw.svg import Picture, stacked, text_lines
from memlab.widgets.panes.listing import ADDED, CHANGED, MOVED, REMOVED
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.requests import Questions
from memlab.widgets.session.stage_model import Inputs

from memlab.errors import MemlabError

_MOST_LINES = 60
_MARKS = {ADDED: "+", REMOVED: "-", CHANGED: "~", MOVED: "↕", "": " "}


def still(questions: Questions, panes: Sequence[str], stage: int, function: str, inputs: Inputs) -> str:
    """An SVG document."""
    return stacked(
        picture for pane in panes for picture in _pane(questions, pane, stage, function, inputs)
    ).document()


def _pane(questions: Questions, pane: str, stage: int, function: str, inputs: Inputs) -> Iterator[Picture]:
    main = questions.main
    try:
        if pane == "ir":
            yield _listing(main, stage)
        elif pane == "compare":
            yield from (_listing(side, len(side.stages) - 1, 0) for side in (main, questions.other))
        elif pane == "passes":
            yield _cut(
                [(f"{i:3} {each.name}", "ml-bold" * (i == stage)) for i, each in enumerate(main.stages)]
            )
        elif pane == "faults":
            model = main.model(stage)
            report = "\n".join(map(str, model.faults)) or str(model.stage.check())
            yield _cut([(line, "ml-warning" * (" error: " in line)) for line in report.split("\n")])
        else:
            yield questions.captioned(pane, stage, function, 0, inputs if pane == "timeline" else None)
    except MemlabError as error:
        yield _cut([(line, "ml-warning") for line in str(error).split("\n")])


def _listing(pipeline: PipelineModel, stage: int, base: int | None = None) -> Picture:
    rows, _ = pipeline.rows(stage, base)
    heading = (f"{pipeline.model(stage).program.name} · {pipeline.stages[stage].name}", "ml-bold")
    return _cut([heading, *((f"{_MARKS[change]} {line.text}", f"ml-{change}") for line, change in rows)])


def _cut(lines: Sequence[tuple[str, str]]) -> Picture:
    hidden = len(lines) - _MOST_LINES
    return text_lines([*lines[:_MOST_LINES], *[(f"… {hidden:,} more lines", "ml-dim")] * (hidden > 0)])
