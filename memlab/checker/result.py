"""The outcome of a check."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from memlab.checker.questions import Question
from memlab.checker.replay.overruns import CONDITIONAL, PROVED, BoundsReport, Need, Requirement, check_bounds
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.display import counted, preformatted
from memlab.errors import Diagnostic
from memlab.interpreter import Fault
from memlab.interpreter.records.faults import OUT_OF_BOUNDS
from memlab.interpreter.records.result import FAULT, SAFE, UNDECIDED
from memlab.ir import Op
from memlab.ir.memory import room_to_work

if TYPE_CHECKING:
    import pandas as pd

    from memlab.checker.ownership import Ownership

_MOST_QUESTIONS_SHOWN = 10
_STEPS_TO_COMPARE = 1_000_000
_MOST_IN_A_SUMMARY, _LONGEST_SUMMARY = 3, 120


class CheckResult:
    """What is known of a program for all inputs.

    verdict           "safe", "fault" or "undecided"
    lifetimes         "proved", "fault" or "undecided"
    bounds            one of those or "conditional"; None if only lifetimes were asked about
    requires          the conditions on the inputs under which the accesses are in bounds
    trusted           the ops that do not say which elements they touch, and must stay in bounds themselves
    accesses          the result for bounds of each op that accesses or views memory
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

    def __init__(
        self,
        facts: ModuleFacts,
        faults: list[Fault],
        questions: list[Question],
        pending: list[Question],
        assumptions: list[str],
        unsettled: set[Op],
        borrowed_returns: set[Op],
        *,
        lowering_hazards: list[Question],
        lifetimes: str,
        bounds_report: BoundsReport | None,
    ) -> None:
        self._facts, self.faults, self.questions, self.pending = facts, faults, questions, pending
        self.assumptions, self.unsettled, self.borrowed_returns = assumptions, unsettled, borrowed_returns
        self.lowering_hazards, self.lifetimes, self.bounds_report = lowering_hazards, lifetimes, bounds_report
        self.program: Any = None
        self.source = self._facts.module.source
        report = self.bounds_report or BoundsReport()
        self.bounds = report.status if self.bounds_report else None
        self.requires: list[Requirement] = report.requires
        self.trusted, self.accesses = report.trusted, report.accesses

    @property
    def verdict(self) -> str:
        return FAULT if self.faults else UNDECIDED if self.questions else SAFE

    @cached_property
    def ownership(self) -> Ownership:
        from memlab.checker.ownership import Ownership

        return Ownership(self._facts)

    def beyond(self, needs: Sequence[Need]) -> BoundsReport:
        """The result for bounds on those inputs that meet the needs of other stages of the program."""
        with room_to_work():
            return check_bounds(self._facts, _STEPS_TO_COMPARE, needs)

    def summary(self) -> str:
        if self.faults:
            kinds = ", ".join(dict.fromkeys(fault.kind for fault in self.faults))
            detail = f"{counted(len(self.faults), 'fault')} ({kinds})"
        elif self.questions:
            detail = f"{UNDECIDED}: {counted(len(self.questions), 'open question')}"
            if self.lifetimes == PROVED:
                detail += " about bounds; lifetimes are proved"
        elif not self._facts.entries:
            detail = "nothing to check: no function has a body"
        elif self.requires or self.trusted:
            detail = f"{SAFE} when {self.conditions()}"
        else:
            detail = f"{SAFE} for all inputs of {counted(len(self._facts.entries), 'entry point')}"
        if self.lowering_hazards:
            detail += f", but MLIR's lowering may break {counted(len(self.lowering_hazards), 'op')}"
        return detail + (f", with {len(self.pending):,} pending until deallocation" if self.pending else "")

    def conditions(self) -> str:
        """What must hold for all accesses to be in bounds, as briefly as a summary needs it."""
        texts = list(dict.fromkeys(each.condition.removeprefix("that ") for each in self.requires))
        if len(texts) > _MOST_IN_A_SUMMARY or sum(map(len, texts)) > _LONGEST_SUMMARY:
            texts = [f"the inputs meet {counted(len(self.requires), 'condition')}"]
        if names := list(dict.fromkeys(_name_of(op) for op in self.trusted)):
            others = len(names) - _MOST_IN_A_SUMMARY
            listed = ", ".join(names[:_MOST_IN_A_SUMMARY]) + (f" and {others:,} more" if others > 0 else "")
            texts.append(f"{listed} {'stay' if names[1:] else 'stays'} in bounds, which is not checked")
        return " and ".join(texts)

    def _requirement_notes(self) -> Iterator[str]:
        source = self.source
        for each in self.requires[:_MOST_QUESTIONS_SHOWN]:
            yield str(source.note(each.op, f"@{each.entry.symbol} requires {each.condition}"))
            outcome = f"{each.fault.message}" if each.fault else "the step is not positive"
            yield str(source.note(each.op, f"with {each.witness}, {outcome}")._replace(source_line=""))
        if (hidden := len(self.requires) - _MOST_QUESTIONS_SHOWN) > 0:
            yield f"{source.name}: note: and {counted(hidden, 'more condition')}"

    def diagnostics_of(self, question: Question) -> list[Diagnostic]:
        """The warning, and a note with its remedy."""
        source = self.source
        warning = source.at(question.line, question.column, f"{UNDECIDED}: {question.reason}", "warning")
        return [warning, source.note(question, f"to settle it, {question.remedy}")._replace(source_line="")]

    def report(self) -> str:
        """The faults, the questions or the assumptions, as a compiler would print them, and a summary."""
        source, lines = self.source, [str(fault) for fault in self.faults]
        for question in self.questions[:_MOST_QUESTIONS_SHOWN]:
            lines += map(str, self.diagnostics_of(question))
        if (hidden := len(self.questions) - _MOST_QUESTIONS_SHOWN) > 0:
            lines.append(f"{source.name}: note: and {counted(hidden, 'more question')}")
        for hazard in self.lowering_hazards:
            text = f"{hazard.reason}; {hazard.remedy}"
            lines.append(str(source.at(hazard.line, hazard.column, text, "warning")))
        if self.verdict == SAFE and self._facts.entries:
            lines += self._requirement_notes()
            lines += [f"{source.name}: note: assumed that {text}" for text in self.assumptions]
        return "\n".join([*lines, f"{source.name}: {self.summary()}"])

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<Check of {self.source.name}: {self.summary()}>"

    def _repr_html_(self) -> str:
        return preformatted(self.report())

    def to_frame(self) -> pd.DataFrame:
        """One row for each fault, open question, pending finding and requirement."""
        import pandas as pd

        rows: list[Sequence[object]] = []
        for f in self.faults:
            site = f.allocation_op and f.allocation_op.line
            rows.append((FAULT, f.kind, f.function, f.line, f.op.name, site, f.message, str(f.witness)))
        for status, found in ((UNDECIDED, self.questions), ("pending", self.pending)):
            rows += [(status, q.kind, q.function, q.line, q.op.name, None, q.reason, None) for q in found]
        for r in self.requires:
            row = (r.function, r.line, r.op.name, None, f"requires {r.condition}", str(r.witness))
            rows.append((CONDITIONAL, OUT_OF_BOUNDS, *row))
        columns = ["status", "kind", "function", "line", "op", "allocation_line", "message", "witness"]
        frame = pd.DataFrame(rows, columns=columns).astype({"allocation_line": "Int64"})
        findings: list[Any] = [*self.faults, *self.questions, *self.pending, *self.requires]
        return frame.assign(source=[str(finding.op.source) for finding in findings])

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.source.name,
            "verdict": self.verdict,
            "lifetimes": self.lifetimes,
            "bounds": self.bounds,
            "requires": [requirement.to_json() for requirement in self.requires],
            "trusted": [{"op": op.name, "line": op.line, "column": op.column} for op in self.trusted],
            "faults": [fault.to_json() for fault in self.faults],
            "questions": [question.to_json() for question in self.questions],
            "pending": [question.to_json() for question in self.pending],
            "lowering_hazards": [hazard.to_json() for hazard in self.lowering_hazards],
            "assumptions": self.assumptions,
        }


def _name_of(op: Op) -> str:
    return op.attr("callee") or op.name
