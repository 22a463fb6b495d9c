"""Answers the front end, and says what a pane must provide.

A request is a list: a topic, then arguments. The session or a pane answers it in `answer_TOPIC`.
"""

from __future__ import annotations

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from memlab.errors import MemlabError
from memlab.ir import Value
from memlab.ir.memory import collector_paused
from memlab.program import PathLike
from memlab.widgets.draw.svg import Picture
from memlab.widgets.session.pipeline_model import PipelineModel
from memlab.widgets.session.source_files import SourceFiles
from memlab.widgets.session.subjects import Subject
from memlab.widgets.session.verdicts import too_long_to_check

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = "pd.DataFrame"
Request = Sequence[Any]
Answer = dict[str, Any]
Ask = Callable[[Request], Answer]
Inputs = Mapping[str, Any] | None
# JupyterLab may deliver requests on a thread of their own.
_ENGINE = threading.RLock()
_MOST_ALIAS_CHECKS = 2000  # in a pipeline that the user did not ask for; a proof takes up to 1 ms for each


def table(rows: Any, **options: Any) -> Table:
    """A DataFrame. pandas is imported only now, because that is slow."""
    import pandas as pd

    return pd.DataFrame(rows, **options)


def as_json(data: Any) -> str:
    """Answers travel as text, because ipywidgets and Jupyter would each walk through a large one."""
    return json.dumps(data, separators=(",", ":"), check_circular=False)


class Focus(NamedTuple):
    """What a view is looking at. `twin` is the first stage with the same program as `stage`.

    `decision` counts from 0 within the pass, and is None when the whole pass is shown.
    `subject` is the id of the op that the decision on show is about, or else of what is selected, or 0.
    """

    stage: int
    twin: int
    function: str
    inputs: Inputs
    decision: int | None = None
    subject: int = 0


class Pane(ABC):
    """The Python side of a pane.

    label, about  the text and the tooltip of its tab
    script        the file in static/panes/ whose default export builds it

    The `pack_` methods choose what an offline page holds: it keeps whatever they `ask`. Once the page is
    full, `ask` returns an empty answer.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    about: ClassVar[str]
    script: ClassVar[str]

    def __init__(self, session: Session) -> None:
        self.session = session

    @abstractmethod
    def still(self, focus: Focus) -> Iterable[Picture]:
        """The pictures that stand for the pane where no script runs, as on GitHub."""

    @abstractmethod
    def to_frame(self, focus: Focus) -> Table:
        """The pane's data."""

    def first_requests(self, focus: Focus) -> list[Request]:
        """What the script asks for its first draw. The answers are sent along with the widget."""
        return []

    def pack_stage(self, ask: Ask, focus: Focus) -> None:
        """Called for each stage. By default it packs the first requests."""
        for request in self.first_requests(focus):
            ask(request)

    def pack_function(self, ask: Ask, focus: Focus) -> None:  # noqa: B027
        """Called for each function of each stage."""

    def pack_last(self, ask: Ask) -> None:  # noqa: B027
        """Called once, after all stages."""

    def pack_apart(self, ask: Ask) -> None:  # noqa: B027
        """Called once, for work that owes little to the stages. Another process may do it meanwhile."""


class Session:
    """The state of one view in the kernel. A `side` is "main", or "other" for the compared pipeline.

    `embeds_source` says whether pages and pictures may hold the text of source files.
    """

    def __init__(
        self,
        subject: Subject,
        other: Subject | None,
        panes: Iterable[type[Pane]],
        sources: PathLike | Iterable[PathLike] = (),
    ) -> None:
        self.main = PipelineModel(subject)
        self.sources = SourceFiles(sources, self.main.input_folder)
        self.embeds_source = False
        self.panes = {pane.name: pane(self) for pane in panes}
        self._other_subject = other

    @cached_property
    def other(self) -> PipelineModel:
        return PipelineModel(self._other_subject or self.main.counterpart())

    def side(self, side: str) -> PipelineModel:
        return self.main if side == "main" else self.other

    def tabs(self) -> tuple[tuple[str, str, str, str], ...]:
        """The panes as static/loader.js takes them."""
        return tuple((p.name, p.label, p.about, f"panes/{p.script}") for p in self.panes.values())

    def answer(self, request: Request) -> Answer:
        method = f"answer_{request[0]}"
        owner = next((pane for pane in self.panes.values() if hasattr(pane, method)), self)
        with _ENGINE, collector_paused():
            try:
                return dict(getattr(owner, method)(*request[1:]))
            except MemlabError as error:
                return {"error": str(error)}

    def make_room(self, request: Request) -> None:
        """Call this before answering a browser, which goes from stage to stage."""
        topic, *details = request
        if topic in ("listing", "total", "summary", "verdict"):
            with _ENGINE, suppress(MemlabError):
                self.side(details[0]).turn_to(details[1], is_check=topic == "verdict")

    def answer_listing(self, side: str, stage: int) -> Answer:
        return self.side(side).listing(stage)

    def answer_summary(self, side: str, stage: int) -> Answer:
        return self.side(side).summary(stage)

    def answer_verdict(self, side: str, stage: int) -> Answer:
        is_unasked = side == "other" and not self._other_subject
        if is_unasked and (count := self.other.lowered_alias_checks(stage)) > _MOST_ALIAS_CHECKS:
            return too_long_to_check(count)
        return self.side(side).verdict(stage)

    def answer_same(self, stage: int, first: int, second: int) -> Answer:
        """Whether two values are one allocation."""
        model = self.main.model(stage)
        a, b = model.nodes[first], model.nodes[second]
        assert isinstance(a, Value) and isinstance(b, Value)
        answer = model.program.same_allocation(a, b)
        return {"verdict": answer.verdict, "reason": answer.reason}
