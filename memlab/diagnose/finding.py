"""What the results of `blame`, `explain` and `reduce` have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memlab.display import preformatted

if TYPE_CHECKING:
    from memlab.interpreter import Fault
    from memlab.trace import Trace


class Finding:
    """The workbench opens `trace` on stage number `stage` and shows `fault`, under the sentence `summary`.

    `str()` gives the whole report.
    """

    def __init__(self, trace: Trace, stage: int, fault: Fault | None, summary: str) -> None:
        self.trace = trace
        self.stage = stage
        self.fault = fault
        self.summary = summary

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}>"

    def _repr_html_(self) -> str:
        return preformatted(str(self))
