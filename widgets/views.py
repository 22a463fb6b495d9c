"""The workbench, and each of its panes as a widget of its own.

All take a program, a trace, a stage, a fault, the result of a check or a run, or that of a diagnosis.
Keywords set the traits that `View` describes.
"""

from __future__ import annotations

from typing import Any, ClassVar

from memlab.widgets.base import View
from memlab.widgets.draw.graphviz_engine import warm_up
from memlab.widgets.session.subjects import as_subject, opening_traits


class Workbench(View):
    """All panes, linked. A program is taken through deallocation unless `deallocate` is false.

    A log opens on the pass that breaks the program or, if `blame` is false, at once and at its start.
    """

    _has_tabs = True

    def __init__(self, subject: Any, *, deallocate: bool = True, blame: bool = True, **traits: Any) -> None:
        warm_up()
        opened = as_subject(subject, deallocate, judge=blame)
        super().__init__(opened, **opening_traits(opened) | traits)


class _SingleView(View):
    """Shows a program as it is, and a trace with the controls to step through it."""

    _panes: ClassVar[list[str]]
    _deallocates: ClassVar[bool] = False

    def __init__(self, subject: Any, **traits: Any) -> None:
        warm_up()
        opened = as_subject(subject, self._deallocates)
        super().__init__(opened, **{"panes": self._panes, "inputs": {} if opened.run else None, **traits})


class Stepper(_SingleView):
    """The passes with their verdicts and counts, beside the IR. A program is taken through deallocation."""

    _panes: ClassVar = ["ir", "passes"]
    _deallocates = True


class IRView(_SingleView):
    """The IR, as a diff against the stage before."""

    _panes: ClassVar = ["ir"]


class OriginGraph(_SingleView):
    """Where each buffer comes from, and the names it goes by."""

    _panes: ClassVar = ["origins"]


class OwnershipView(_SingleView):
    """The control flow, with what each block owns, frees and hands over."""

    _panes: ClassVar = ["ownership"]


class Timeline(_SingleView):
    """When each buffer is allocated, needed and freed: in program order or, given `inputs`, along one run."""

    _panes: ClassVar = ["timeline"]


class FaultView(_SingleView):
    """The story and the replay of each fault, beside the IR."""

    _panes: ClassVar = ["ir", "faults"]


class Compare(View):
    """Two pipelines side by side. Without `other`, memlab's deallocation is compared with MLIR's own."""

    def __init__(self, subject: Any, other: Any = None, **traits: Any) -> None:
        second = None if other is None else as_subject(other, judge=False)
        super().__init__(
            as_subject(subject, other is None, judge=False), second, **{"panes": ["compare"], **traits}
        )
