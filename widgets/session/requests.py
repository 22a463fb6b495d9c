"""Answers the front end. A question is a list: the name of a method of `Questions`, then its arguments."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from memlab.widgets.draw.svg import Picture, stacked, text_lines
from memlab.widgets.panes import faults as faults_model
from memlab.widgets.panes.origins import OriginsModel
from memlab.widgets.panes.timeline import TimelineModel
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.stage_model import Inputs
from memlab.widgets.session.subjects import Subject

from memlab.errors import MemlabError
from memlab.ir import Value

Answer = dict[str, Any]
_MOST_CARDS = 50
# JupyterLab may deliver questions on a thread of their own.
_ENGINE = threading.RLock()


class Questions:
    """A `side` is "main", or "other" for the pipeline that it is compared with."""

    def __init__(self, subject: Subject, other: Subject | None = None) -> None:
        self.main = PipelineModel(subject)
        self._other_subject = other

    def answer(self, question: Sequence[Any]) -> Answer:
        topic, *details = question
        with _ENGINE:
            try:
                return dict(getattr(self, f"_{topic}")(*details))
            except MemlabError as error:
                return {"error": str(error)}

    @cached_property
    def other(self) -> PipelineModel:
        return PipelineModel(self._other_subject or self.main.counterpart())

    def _side(self, side: str) -> PipelineModel:
        return self.main if side == "main" else self.other

    def _outline(self, side: str) -> Answer:
        return self._side(side).outline()

    def _listing(self, side: str, stage: int) -> Answer:
        return self._side(side).listing(stage)

    def _total(self, side: str, stage: int) -> Answer:
        """The listing as a diff against the first stage."""
        return self._side(side).listing(stage, base=0)

    def _summary(self, side: str, stage: int) -> Answer:
        return self._side(side).summary(stage)

    def _verdict(self, side: str, stage: int) -> Answer:
        return self._side(side).verdict(stage)

    def _buffers(self, stage: int, function: str) -> Answer:
        origins = self.main.model(stage).picture_model("origins", function)
        assert isinstance(origins, OriginsModel)
        return origins.aliases_answer()

    def _same(self, stage: int, first: int, second: int) -> Answer:
        model = self.main.model(stage)
        a, b = model.nodes[first], model.nodes[second]
        assert isinstance(a, Value) and isinstance(b, Value)
        answer = model.program.same_allocation(a, b)
        return {"verdict": answer.verdict, "reason": answer.reason}

    def _inputs(self, stage: int, function: str) -> Answer:
        return {"fields": [field._asdict() for field in self.main.model(stage).fields(function)]}

    def _picture(self, view: str, stage: int, function: str, page: int, inputs: Inputs) -> Answer:
        model = self.main.model(stage).picture_model(view, function, inputs)
        pages = model.page_index()
        page = min(page, len(pages) - 1)
        answer = {"page": page, "pages": pages, "empty": model.empty, **model.picture(page)._asdict()}
        if isinstance(model, TimelineModel):
            answer |= {"peak": model.peak_answer(), "outcome": model.outcome}
        return {**answer, "caption": model.caption(page), "legend": model.legend(page)}

    def _svg(self, *details: Any) -> Answer:
        return {"text": self.captioned(*details).document()}

    def captioned(self, view: str, stage: int, function: str, page: int, inputs: Inputs) -> Picture:
        """A picture with what the pane says around it."""
        model = self.main.model(stage)
        answer = self._picture(view, stage, function, page, inputs)
        picture = Picture(*(answer[field] for field in Picture._fields))
        name = model.function_names[model.function(function)]
        caption = answer["caption"] if picture.body else answer["empty"]
        room = max(picture.width or 900, 560)
        legend = "   ".join(f"{glyph} {words}" for glyph, _, words in answer["legend"] if picture.body)
        heading = text_lines([(f"@{name} · {model.stage.name} · {caption}", "ml-bold")], room, wrap=True)
        return stacked([heading, picture, text_lines([(legend, "ml-dim")], room, wrap=True)], room)

    def _faults(self, stage: int) -> Answer:
        model = self.main.model(stage)
        cards = [faults_model.card(f, model.function_around(f.op)) for f in model.faults[:_MOST_CARDS]]
        return {**self.main.verdict(stage), "cards": cards}

    def _replay(self, stage: int, number: int) -> Answer:
        model = self.main.model(stage)
        return faults_model.replay(model.program, model.faults[number])
