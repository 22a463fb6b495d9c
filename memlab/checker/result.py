"""The outcome of a check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from memlab.checker.ownership import Ownership
from memlab.checker.questions import Question
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.display import counted, preformatted
from memlab.interpreter import Fault
from memlab.interpreter.records.result import FAULT, SAFE, UNDECIDED
from memlab.ir import Op

if TYPE_CHECKING:
    import pandas as pd

_MOST_QUESTIONS_SHOWN = 10


@dataclass(eq=False, repr=False)
class CheckResult:
    """What is known of a program for all inputs.

    verdict           "safe", "fault" or "undecided"
    faults            each replayed by the interpreter, and grouped by allocation site
    questions         what is neither ruled out nor shown, if there is no fault
    pending           with `leaks_pending`, the leaks and ABI breaches that deallocation has yet to mend
    assumptions       what a proof takes on trust
    lowering_hazards  the ops that are safe by their definition, and that MLIR's lowering is known to break
    unsettled         the allocating ops for which a leak is not ruled out
    borrowed_returns  the entry points that may return something that they do not own
    ownership         who owns each buffer at each point, worked out on first use
    program           the `Program`, if the check came from one
    """

    _facts: ModuleFacts
    faults: list[Fault]
    questions: list[Question]
    pending: list[Question]
    assumptions: list[str]
    unsettled: set[Op]
    borrowed_returns: set[Op]
    program: Any = None
    lowering_hazards: list[Question] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.source = self._facts.module.source

    @property
    def verdict(self) -> str:
        return FAULT if self.faults else UNDECIDED if self.questions else SAFE

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self._facts)

    def summary(self) -> str:
        if self.faults:
            kinds = ", ".join(dict.fromkeys(fault.kind for fault in self.faults))
            detail = f"{counted(len(self.faults), 'fault')} ({kinds})"
        elif self.questions:
            detail = f"{UNDECIDED}: {counted(len(self.questions), 'open question')}"
        elif not self._facts.entries:
            detail = "nothing to check: no function has a body"
        else:
            detail = f"{SAFE} for all inputs of {counted(len(self._facts.entries), 'entry point')}"
        if self.lowering_hazards:
            detail += f", but MLIR's lowering may break {counted(len(self.lowering_hazards), 'op')}"
        return detail + (f", with {len(self.pending):,} pending until deallocation" if self.pending else "")

    def report(self) -> str:
        """The faults, the questions or the assumptions, as a compiler would print them, and a summary."""
        source, lines = self.source, [str(fault) for fault in self.faults]
        for question in self.questions[:_MOST_QUESTIONS_SHOWN]:
            warning = source.at(question.line, question.column, f"{UNDECIDED}: {question.reason}", "warning")
            note = source.note(question, f"to settle it, {question.remedy}")._replace(source_line="")
            lines += [str(warning), str(note)]
        if (hidden := len(self.questions) - _MOST_QUESTIONS_SHOWN) > 0:
            lines.append(f"{source.name}: note: and {counted(hidden, 'more question')}")
        for hazard in self.lowering_hazards:
            text = f"{hazard.reason}; {hazard.remedy}"
            lines.append(str(source.at(hazard.line, hazard.column, text, "warning")))
        if self.verdict == SAFE and self._facts.entries:
            lines += [f"{source.name}: note: assumed that {text}" for text in self.assumptions]
        return "\n".join([*lines, f"{source.name}: {self.summary()}"])

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<Check of {self.source.name}: {self.summary()}>"

    def _repr_html_(self) -> str:
        return preformatted(self.report())

    def to_frame(self) -> pd.DataFrame:
        """One row for each fault, open question and pending finding."""
        import pandas as pd

        rows: list[Sequence[object]] = []
        for f in self.faults:
            site = f.allocation_op and f.allocation_op.line
            rows.append((FAULT, f.kind, f.function, f.line, f.op.name, site, f.message, str(f.witness)))
        for status, found in ((UNDECIDED, self.questions), ("pending", self.pending)):
            rows += [(status, q.kind, q.function, q.line, q.op.name, None, q.reason, None) for q in found]
        columns = ["status", "kind", "function", "line", "op", "allocation_line", "message", "witness"]
        return pd.DataFrame(rows, columns=columns).astype({"allocation_line": "Int64"})

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.source.name,
            "verdict": self.verdict,
            "faults": [fault.to_json() for fault in self.faults],
            "questions": [question.to_json() for question in self.questions],
            "pending": [question.to_json() for question in self.pending],
            "lowering_hazards": [hazard.to_json() for hazard in self.lowering_hazards],
            "assumptions": self.assumptions,
        }
