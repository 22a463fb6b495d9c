"""The timeline pane. Python sends the bars, and static/timeline/ draws those that are in sight."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from memlab.analysis.lanes import Lifetimes
from memlab.analysis.peaks import Peak
from memlab.display import size_in_words
from memlab.errors import InputError
from memlab.widgets.draw.svg import Picture, stacked, text_lines
from memlab.widgets.panes.timeline import runs
from memlab.widgets.panes.timeline.model import TimelineModel
from memlab.widgets.panes.timeline.still import StillTimeline
from memlab.widgets.session.requests import Answer, Ask, Focus, Inputs, Pane, Request, Table
from memlab.widgets.session.stage_model import StageModel

_UNDER_WAY = "an estimate: the pass is under way"


class _Found(NamedTuple):
    """`outcome` says what went wrong in the run that the timeline follows."""

    lifetimes: Lifetimes
    peak: Peak
    outcome: str = ""


class TimelinePane(Pane):
    name, label, script = "timeline", "Timeline", "timeline.js"
    about = "When each buffer is allocated, needed and freed"

    @cached_property
    def _unfinished(self) -> set[str]:
        """Functions whose run hit a limit. A report does not run them again at later stages."""
        return set()

    def _found(self, stage: int, function: str, inputs: Inputs) -> _Found:
        return self.session.main.model(stage).cached(_find, function, runs.typed(inputs))

    def _model(self, stage: int, function: str, inputs: Inputs, by_decision: bool) -> TimelineModel:
        model = self.session.main.model(stage)
        phases = model.lane_phases(model.function(function)) if by_decision else None
        timeline = TimelineModel(self._found(stage, function, inputs).lifetimes, phases)
        if not by_decision and model.keys.gaps.orderings.has_deferred_work:
            with suppress(InputError):  # in program order, the default inputs need not fit the function
                run = model.cached(runs.run_with, function, runs.typed(inputs) or ())
                timeline.streams = runs.streams_along(run, timeline.ops if inputs is None else None)
        return timeline

    def answer_timeline(self, stage: int, function: str, inputs: Inputs, by_decision: bool) -> Answer:
        """With `by_decision`, one answer serves every decision of the stage."""
        model, (_, peak, outcome) = self.session.main.model(stage), self._found(stage, function, inputs)
        return self._model(stage, function, inputs, by_decision).packed() | {
            "function": model.function_names[model.function(function)],
            "peak": {"size": size_in_words(peak.bytes, peak.sign), "caveat": peak.caveat},
            "midway": {"sign": peak.sign_of_estimate, "caveat": _UNDER_WAY},
            "outcome": outcome,
            "empty": _empty(inputs),
        }

    def answer_inputs(self, stage: int, function: str) -> Answer:
        return {
            "fields": [field._asdict() for field in runs.fields(self.session.main.model(stage), function)]
        }

    def first_requests(self, focus: Focus) -> list[Request]:
        if _follows_decision(focus):
            return [["timeline", focus.stage, focus.function, None, True]]
        return [["timeline", focus.twin, focus.function, focus.inputs, False]]

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        """The timeline is packed by function instead."""

    def pack_function(self, ask: Ask, focus: Focus) -> None:
        ask(["inputs", focus.twin, focus.function])
        ask(["timeline", focus.twin, focus.function, None, False])
        if self.session.main.stages[focus.stage].steps:
            ask(["timeline", focus.stage, focus.function, None, True])
        if focus.function not in self._unfinished:
            run = ask(["timeline", focus.twin, focus.function, focus.inputs or {}, False])
            if run.get("outcome", "").startswith(runs.STOPPED):
                self._unfinished.add(focus.function)

    def still(self, focus: Focus) -> list[Picture]:
        stage = self.session.main.model(focus.stage)
        decision = focus.decision if _follows_decision(focus) else None
        model = self._model(focus.stage, focus.function, focus.inputs, decision is not None)
        named = [focus.subject] if decision is None else [v.id for v in stage.stage.steps[decision].values]
        still = StillTimeline(model, decision, named)
        title = f"@{stage.function_names[stage.function(focus.function)]} · {stage.stage.name}"
        if not still.lanes:
            return [text_lines([(f"{title} · {_empty(focus.inputs)}", "ml-bold")], wrap=True)]
        _, peak, outcome = self._found(focus.stage, focus.function, focus.inputs)
        if decision in (None, len(stage.stage.steps) - 1):
            whose = "Peak" if focus.inputs is None else "Peak of this run"
            figure, caveat = f"{whose} {size_in_words(peak.bytes, peak.sign)}", peak.caveat
        else:
            figure, caveat = f"Peak {size_in_words(still.highest, peak.sign_of_estimate)}", _UNDER_WAY
        heading = [
            (f"{title} · {still.caption}", "ml-bold"),
            (f"{figure}, {caveat}" if caveat else figure, ""),
            (outcome, "ml-warning"),
        ]
        legend = [("   ".join(f"{glyph} {words}" for glyph, _, words in model.legend), "ml-dim")]
        return [stacked([text_lines(heading, wrap=True), still.picture(), text_lines(legend, wrap=True)])]

    def to_frame(self, focus: Focus) -> Table:
        return self._found(focus.stage, focus.function, focus.inputs).lifetimes.to_frame()


def _empty(inputs: Inputs) -> str:
    return f"This {'function' if inputs is None else 'run'} allocates no buffers."


def _follows_decision(focus: Focus) -> bool:
    """A run needs a program, and there is one only when the pass is done."""
    return focus.decision is not None and focus.inputs is None


def _find(stage: StageModel, name: str, inputs: runs.Typed | None) -> _Found:
    function = stage.function(name)
    if inputs is None:
        return _Found(stage.lifetimes(function), stage.lifetimes(function).peak)
    run = stage.cached(runs.run_with, name, inputs)
    return _Found(runs.lifetimes_of(run), runs.peak_of(run), runs.outcome(run))
