"""What every view is: one widget with some panes open."""

from __future__ import annotations

import json
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

import anywidget
import traitlets
from memlab.widgets.draw.assets import script, style
from memlab.widgets.export.report import report_page
from memlab.widgets.export.still import still
from memlab.widgets.session.requests import Questions
from memlab.widgets.session.stage_model import PICTURES, StageModel
from memlab.widgets.session.subjects import Subject

from memlab.errors import InputError, MemlabError
from memlab.files import write_text
from memlab.ir import Block, Op, Value
from memlab.program import Program
from memlab.trace import Trace

if TYPE_CHECKING:
    import pandas as pd

PANES = ("ir", "origins", "ownership", "timeline", "faults", "passes", "compare")
SHARED_TRAITS = ("step", "selection", "function", "panes", "inputs", "types", "height")


class View(anywidget.AnyWidget):
    """These traits follow the user, and the view follows them.

    step       the position in the trace: each stage has a step per decision, then one for the whole pass
    stage      the number of the stage that `step` is in; it may be set by number or by name
    selection  ids of values, ops and blocks; it may be set with the objects, or with names such as "%a"
    function   the function that the graphs and the timeline show
    panes      which of PANES are open
    inputs     None, or the inputs of the run that the timeline follows, such as {"%n": 2}
    types      whether the IR shows every type and attribute
    height     of a pane, in pixels
    """

    _esm = script() + 'export default (await load(SOURCES, "jupyter.js")).default;\n'
    _css = style()
    _has_tabs: ClassVar[bool] = False

    step = traitlets.Int(0).tag(sync=True)
    stage = traitlets.Union([traitlets.Int(0), traitlets.Unicode()])
    selection: Any = traitlets.List().tag(sync=True)
    function = traitlets.Unicode().tag(sync=True)
    panes: Any = traitlets.List(traitlets.Enum(PANES), ["ir"], minlen=1).tag(sync=True)
    inputs: Any = traitlets.Dict(None, allow_none=True).tag(sync=True)
    types = traitlets.Bool(False).tag(sync=True)
    height = traitlets.Int(400, min=120).tag(sync=True)
    _outline = traitlets.Dict().tag(sync=True)
    _known: Any = traitlets.List().tag(sync=True)

    def __init__(self, subject: Subject, other: Subject | None = None, **traits: Any) -> None:
        self._questions = Questions(subject, other)
        self._pipeline = self._questions.main
        if unknown := [name for name in traits if not self.has_trait(name)]:
            raise InputError(f"a view has no option '{unknown[0]}'; it has stage, {', '.join(SHARED_TRAITS)}")
        # The order matters: a name in the selection is looked up in the stage and the function.
        ordered = {
            name: traits.pop(name) for name in ("stage", "step", "function", "selection") if name in traits
        }
        outline = {**self._pipeline.outline(), "tabs": self._has_tabs}
        super().__init__(_outline=outline, **traits)
        with self.hold_sync():
            self.stage = ordered.get("stage", subject.stage)
            self.step = ordered.get("step", self.step)
            with suppress(MemlabError):
                self.function = self._opening_function(subject)
            self.function = ordered.get("function", self.function)
            self.selection = ordered.get("selection", [f.value.id for f in subject.faults[:1] if f.value])
        self.on_msg(self._reply)

    def _opening_function(self, subject: Subject) -> str:
        model = self._model
        if subject.run:
            return model.function_names[model.keys.find(subject.run.witness.entry)]
        return model.function_around(subject.faults[0].op) if subject.faults else model.busiest

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._outline['name']}: {self.trace[self.stage].name}>"

    @property
    def trace(self) -> Trace:
        return self._pipeline.subject.trace

    @property
    def program(self) -> Program:
        """The program at the current stage."""
        return self._model.program

    @property
    def last_step(self) -> int:
        return self._pipeline.last_steps[-1]

    @property
    def selected(self) -> list[Op | Value | Block]:
        """What `selection` means at the current stage."""
        nodes = self._model.nodes
        return [nodes[id_] for id_ in self.selection if id_ in nodes]

    @property
    def _model(self) -> StageModel:
        return self._pipeline.model(self.stage)

    @traitlets.validate("step")
    def _clamp_step(self, proposal: Any) -> int:
        return int(max(0, min(proposal.value, self.last_step)))

    @traitlets.validate("stage")
    def _number_stage(self, proposal: Any) -> int:
        stages, key = self.trace.stages, proposal.value
        if isinstance(key, str):
            return stages.index(self.trace[key])
        return int(max(0, min(key + len(stages) if key < 0 else key, len(stages) - 1)))

    @traitlets.validate("function")
    def _name_function(self, proposal: Any) -> str:
        name = str(proposal.value).removeprefix("@")
        if self._comes_from_user("function") and name and name not in self._model.functions:
            return self._model.function_names[self._model.keys.find(name)]
        return name

    def _comes_from_user(self, trait: str) -> bool:
        return trait not in self._property_lock

    @traitlets.validate("selection")
    def _identify(self, proposal: Any) -> list[int]:
        nodes = [self._named(item) if isinstance(item, str) else item for item in proposal.value]
        if wrong := [node for node in nodes if not isinstance(node, int | Op | Value | Block)]:
            raise InputError(
                f"cannot select {wrong[0]!r}; give a name such as '%a', a value, an op or a block"
            )
        if nodes and not isinstance(nodes[-1], int):
            self.function = self._model.function_around(nodes[-1]) or self.function
        return [node if isinstance(node, int) else node.id for node in nodes]

    def _named(self, name: str) -> Value:
        model = self._model
        values = [
            v for v in model.nodes.values() if isinstance(v, Value) and v.name == name.removeprefix("%")
        ]
        here = [value for value in values if model.function_around(value) == self.function]
        return (here or values)[0] if len(here or values) == 1 else self.program.value(name)

    @traitlets.observe("step")
    def _follow_step(self, _: Any) -> None:
        self.stage = bisect_left(self._pipeline.last_steps, self.step)

    @traitlets.observe("stage")
    def _follow_stage(self, _: Any) -> None:
        if bisect_left(self._pipeline.last_steps, self.step) != self.stage:
            self.step = self._pipeline.last_steps[self.stage]

    def _reply(self, _: Any, content: Any, buffers: Any) -> None:
        question = content["question"]
        answer: Any = {"error": "Interrupted. Run the cell again to see this."}
        try:
            answer = self._questions.answer(question)
        except Exception as error:
            answer = {"error": f"memlab failed here, which is a bug: {error!r}"}
            raise
        finally:
            # As text, because Jupyter's server and client would each walk through a large answer.
            self.send({"question": question, "answer": json.dumps(answer, separators=(",", ":"))})

    def _repr_mimebundle_(self, **options: Any) -> Any:
        # What the first draw needs goes ahead, because a kernel that is running cells may not answer.
        stage = self._outline["stages"][self.stage]
        questions = [["listing", "main", stage["listed"]]]
        questions += [["faults", self.stage]] * ("faults" in self.panes)
        pictures = [pane for pane in self.panes if pane in PICTURES]
        questions += [["picture", p, stage["twin"], self.function, 0, self._inputs_for(p)] for p in pictures]
        self._known = [[question, self._questions.answer(question)] for question in questions]
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return {**data, "image/svg+xml": self.to_svg()}, metadata

    def _inputs_for(self, pane: str) -> Any:
        return self.inputs if pane == "timeline" else None

    def to_svg(self) -> str:
        """The open panes as one picture."""
        return still(self._questions, self.panes, self.stage, self.function, self.inputs)

    def to_html(self, progress: Callable[[list[int]], Iterable[int]] = iter) -> str:
        """The workbench as a page that needs no kernel and no network."""
        return report_page(self._questions, {name: getattr(self, name) for name in SHARED_TRAITS}, progress)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg or .html file."""
        suffix = os.path.splitext(path)[1].lower()
        if suffix not in (".svg", ".html"):
            raise InputError(f"cannot save as '{path}'; the name must end in .svg or .html")
        write_text(path, self.to_svg() if suffix == ".svg" else self.to_html())

    def to_frame(self, pane: str | None = None) -> pd.DataFrame:
        """The data of a pane; by default, of the last that is open."""
        from memlab.widgets.export.frames import frame

        pane = pane or self.panes[-1]
        if pane not in PANES:
            raise InputError(f"there is no pane '{pane}'; choose from {', '.join(PANES)}")
        return frame(self._questions, pane, self.stage, self.function, self._inputs_for(pane))
