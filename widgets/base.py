"""What every view is: one widget with some panes open."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Container, Mapping
from contextlib import nullcontext, suppress
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, cast

import anywidget
import traitlets

from memlab.errors import InputError, MemlabError
from memlab.files import write_text
from memlab.ir import Block, Op, Value
from memlab.ir.memory import collector_paused
from memlab.program import Program
from memlab.trace import Trace
from memlab.widgets.draw.assets import style, widget_script
from memlab.widgets.draw.svg import Picture, first_lines, stacked
from memlab.widgets.export.report import Beside, Progress, report_page
from memlab.widgets.export.still import SVG, KeepsStill, image
from memlab.widgets.panes import PANES
from memlab.widgets.session.place import ids_of, names_of, position_of, step_at
from memlab.widgets.session.requests import Focus, Session, as_json
from memlab.widgets.session.stage_model import StageModel
from memlab.widgets.session.subjects import Subject

if TYPE_CHECKING:
    import pandas as pd

SHARED_TRAITS = ("step", "selection", "function", "panes", "inputs", "types", "height")
_LEAST_HEIGHT = 120


class View(KeepsStill, anywidget.AnyWidget):
    """The base of all views. These traits change as the user acts, and setting one changes the view.

    step       the position in the trace: each stage has a step per decision, then one for the whole pass
    stage      the number of the stage that `step` is in; it may be set by number or by name
    selection  ids of values, ops and blocks; it may be set with the objects, or with names such as "%a"
    function   the function that the graphs and the timeline show
    panes      which of PANES are open
    inputs     None, or the inputs of the run that the timeline follows, such as {"%n": 2}
    types      whether the IR shows every type and attribute
    height     of a pane, in pixels

    The Source pane may read `sources`, which are files and folders, besides those under the input's folder.
    Pages and pictures hold their text only if `embed_source` is set.
    """

    _css = style()
    _has_tabs: ClassVar[bool] = False
    _from_browser: Container[str] = ()
    _drawn: tuple[list[Any], list[tuple[str, Picture]]] = ([], [])

    step = traitlets.Int(0).tag(sync=True)
    stage = traitlets.Union([traitlets.Int(0), traitlets.Unicode()])
    selection: Any = traitlets.List().tag(sync=True)
    function = traitlets.Unicode().tag(sync=True)
    panes: Any = traitlets.List(traitlets.Enum(cast(Any, PANES)), ["ir"], minlen=1).tag(sync=True)
    inputs: Any = traitlets.Dict(None, allow_none=True).tag(sync=True)
    types = traitlets.Bool(False).tag(sync=True)
    height = traitlets.Int(400).tag(sync=True)
    embed_source = traitlets.Bool(False)
    _outline = traitlets.Dict().tag(sync=True)
    _known = traitlets.Unicode("[]").tag(sync=True)

    def __init__(self, subject: Subject, other: Subject | None = None, **traits: Any) -> None:
        self._session = Session(subject, other, PANES.values(), traits.pop("sources", ()))
        self._esm = widget_script("jupyter.js", self._session.tabs())
        self._pipeline = self._session.main
        if unknown := [name for name in traits if not self.has_trait(name)]:
            options = ", ".join(["stage", *SHARED_TRAITS, "sources", "embed_source"])
            raise InputError(f"a view has no option '{unknown[0]}'; it has {options}")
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
        if subject.report:
            return model.function_names[model.keys.find(subject.report.entry or "")]
        return model.function_around(subject.faults[0].op) if subject.faults else model.busiest

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._outline['name']}: {self.trace[self.stage].name}>"

    @property
    def trace(self) -> Trace:
        return self._pipeline.subject.trace

    @property
    def program(self) -> Program:
        """The program at the current stage."""
        return self._model.written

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

    @traitlets.validate("height")
    def _check_height(self, proposal: Any) -> int:
        if proposal.value < _LEAST_HEIGHT:
            raise InputError(f"the height must be at least {_LEAST_HEIGHT} pixels, not {proposal.value}")
        return int(proposal.value)

    @traitlets.validate("stage")
    def _number_stage(self, proposal: Any) -> int:
        stages, key = self.trace.stages, proposal.value
        if isinstance(key, str):
            return stages.index(self.trace[key])
        return int(max(0, min(key + len(stages) if key < 0 else key, len(stages) - 1)))

    @traitlets.validate("function")
    def _name_function(self, proposal: Any) -> str:
        name = str(proposal.value).removeprefix("@")
        if "function" not in self._from_browser and name and name not in self._model.functions:
            return self._model.function_names[self._model.keys.find(name)]
        return name

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """ipywidgets calls this with the traits that the browser has changed."""
        self._from_browser = sync_data
        try:
            super().set_state(sync_data)
        finally:
            self._from_browser = ()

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

    @traitlets.observe("embed_source")
    def _follow_embed_source(self, _: Any) -> None:
        self._session.embeds_source = self.embed_source
        self._drawn = [], []

    def _place(self) -> dict[str, Any]:
        """The traits, in terms that `_return_to` understands in a view of an edited program."""
        return {name: getattr(self, name) for name in SHARED_TRAITS} | {
            "step": position_of(self._pipeline, self.stage, self._decision_number),
            "selection": names_of(self._model, self.selection),
        }

    def _return_to(self, place: Mapping[str, Any]) -> None:
        """Set the traits that `place` has, except to what this program lacks."""
        if "step" in place and (step := step_at(self._pipeline, place["step"])) is not None:
            self.step = step
        if "selection" in place:
            self.selection = ids_of(self._model, place["selection"])
        if place.get("function") in self._model.functions:
            self.function = place["function"]
        for name in place.keys() - {"step", "selection", "function"}:
            setattr(self, name, place[name])

    def _reply(self, _: Any, content: Any, buffers: Any) -> None:
        if "rested" in content:
            self.refresh_still()
            return
        request = content["request"]
        answer: Any = {"error": "Interrupted. Run the cell again to see this."}
        try:
            self._session.make_room(request)
            answer = self._session.answer(request)
        except Exception as error:
            answer = {"error": f"memlab failed here, which is a bug: {error!r}"}
            raise
        finally:
            self.send({"request": request, "answer": as_json(answer)})

    @collector_paused()
    def _repr_mimebundle_(self, **options: Any) -> Any:
        # What the first draw needs goes ahead, because a kernel that is running cells may not answer.
        requests = [
            ["listing", "main", self._outline["stages"][self.stage]["listed"]],
            *(each for pane in self.panes for each in self._session.panes[pane].first_requests(self._focus)),
        ]
        self._known = as_json([[request, self._session.answer(request)] for request in requests])
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return (data if SVG in (options.get("exclude") or ()) else {**data, SVG: self.to_svg()}), metadata

    @property
    def _focus(self) -> Focus:
        twin, number = self._outline["stages"][self.stage]["twin"], self._decision_number
        subjects = self.selection if number is None else [self.trace[self.stage].steps[number].op.id]
        return Focus(self.stage, twin, self.function, self.inputs, number, *subjects[-1:])

    @property
    def _decision_number(self) -> int | None:
        """Within its pass, from 0. None when the whole pass is shown."""
        before_last = self._pipeline.last_steps[self.stage] - self.step
        return len(self.trace[self.stage].steps) - before_last if before_last > 0 else None

    def _still(self, pane: str) -> list[Picture]:
        try:
            return list(self._session.panes[pane].still(self._focus))
        except MemlabError as error:
            return [first_lines([(line, "ml-warning") for line in str(error).split("\n")])]

    @collector_paused()
    def _pictures(self) -> list[tuple[str, Picture]]:
        """Those of the open panes, each with its pane's name. They are kept until a trait changes."""
        state = [getattr(self, name) for name in SHARED_TRAITS]
        if self._drawn[0] != state:
            self._drawn = state, [(pane, picture) for pane in self.panes for picture in self._still(pane)]
        return self._drawn[1]

    def to_svg(self) -> str:
        """The open panes as one picture."""
        return stacked(picture for _, picture in self._pictures()).document()

    still_svg = to_svg

    def still_html(self) -> str:
        panes = "".join(
            f'<div class="ml-still-pane" style="max-height:{self.height}px">{image(picture, pane)}</div>'
            for pane, picture in self._pictures()
        )
        if (number := self._decision_number) is None:
            return panes
        steps = self.trace[self.stage].steps
        return (
            f"<p><b>Decision {number + 1:,} of {len(steps):,}.</b> {escape(steps[number].reason)}</p>{panes}"
        )

    def to_html(self, progress: Progress = iter, beside: Beside = nullcontext) -> str:
        """The workbench as a page that needs no kernel and no network."""
        traits = {name: getattr(self, name) for name in SHARED_TRAITS}
        return report_page(self._session, traits, progress, beside)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg or .html file."""
        suffix = os.path.splitext(path)[1].lower()
        if suffix not in (".svg", ".html"):
            raise InputError(f"cannot save as '{path}'; the name must end in .svg or .html")
        write_text(path, self.to_svg() if suffix == ".svg" else self.to_html())

    def to_frame(self, pane: str | None = None) -> pd.DataFrame:
        """The data of a pane; by default, of the last that is open."""
        pane = pane or self.panes[-1]
        if pane not in PANES:
            raise InputError(f"there is no pane '{pane}'; choose from {', '.join(PANES)}")
        return self._session.panes[pane].to_frame(self._focus)
