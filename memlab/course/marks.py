"""What a learner is told about an answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from memlab.display import preformatted
from memlab.errors import Diagnostic

if TYPE_CHECKING:
    import pandas as pd

    from memlab.interpreter import Fault

CORRECT, WRONG, UNANSWERED, REJECTED, UNDECIDED = "correct", "wrong", "unanswered", "rejected", "undecided"


class Remark(NamedTuple):
    """The mark of one question of a quiz."""

    question: str
    answer: str | None
    verdict: str
    reason: str = ""


class Mark:
    """verdict      correct, wrong, unanswered, undecided, or rejected if it is no answer to this exercise
    summary      the outcome in a sentence or two
    remarks      for a quiz, one for each question
    diagnostics  for an edited program, the lines of the answer that matter
    fault        for placed frees, the replayed fault that breaks them
    """

    def __init__(
        self,
        verdict: str,
        summary: str,
        remarks: Sequence[Remark] = (),
        diagnostics: Sequence[Diagnostic] = (),
        fault: Fault | None = None,
    ) -> None:
        self.verdict = verdict
        self.summary = summary
        self.remarks = remarks
        self.diagnostics = diagnostics
        self.fault = fault

    @property
    def correct(self) -> bool:
        return self.verdict == CORRECT

    def __bool__(self) -> bool:
        return self.correct

    def __repr__(self) -> str:
        return f"<Mark {self.verdict}: {self.summary}>"

    def __str__(self) -> str:
        remarks = (
            f"{number}. {remark.question} {remark.verdict.capitalize()}. {remark.reason}".rstrip()
            for number, remark in enumerate(self.remarks, 1)
        )
        return "\n".join([self.summary, *remarks, *map(str, self.diagnostics)])

    def _repr_html_(self) -> str:
        return preformatted(str(self))

    def to_frame(self) -> pd.DataFrame:
        """One row for each question of a quiz."""
        import pandas as pd

        return pd.DataFrame(self.remarks, columns=list(Remark._fields))
