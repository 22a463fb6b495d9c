"""What `blame` found, in words, as JSON and as a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from memlab.checker.replay.replays import MENDABLE
from memlab.diagnose.blaming.established import established
from memlab.diagnose.blaming.first_broken_stage import UNREADABLE, Break, Judge
from memlab.diagnose.blaming.op_diff import Change, changes
from memlab.diagnose.blaming.provenance import Provenance, provenance
from memlab.diagnose.common.behaviour import attempt, difference
from memlab.diagnose.common.finding import Finding, article
from memlab.diagnose.common.stages import CRASH, INVALID_IR, REFUSED, UNKNOWN_PASS, WRONG_RESULT, is_unchanged
from memlab.diagnose.logs.log import LogStage
from memlab.display import counted
from memlab.errors import MemlabError
from memlab.interpreter import Fault
from memlab.interpreter.records.result import FAULT, SAFE, UNDECIDED
from memlab.ir import Op
from memlab.ir.locations import first_position
from memlab.ir.syntax import quote
from memlab.trace import INPUT, Trace

if TYPE_CHECKING:
    import pandas as pd

_MOST_CHANGES = 12
_MOST_RANGES = 20


class Blame(Finding):
    """verdict    fault, safe, undecided, or refused if a pass declined its input
    pass_name  the first pass after which the program is known to be broken, or None
    kind       a fault's kind, or wrong-result, crash or invalid-ir; None if nothing is broken
    suspects   every pass that may be guilty. There are several if stages before it are undecided.
    witness    inputs that show it
    changes    the ops that the pass added, erased, moved or rewrote
    provenance the passes that made and moved the fault's ops
    undecided  why each stage that could not be read or decided is so, by its number
    skipped    the numbers of the stages that were not judged, because the log was bisected
    uncompared the functions whose results were not compared across some passes, with the stages and why
    established what holds for lifetimes, bounds and results, in each range of stages
    """

    def __init__(
        self, trace: Trace, judge: Judge, found: Break | None, may_be_new_input: bool = False
    ) -> None:
        self.found = found
        self._judge = judge
        self._may_be_new_input = may_be_new_input
        reasons = {i: s.reason for i, s in judge.statuses.items() if s.verdict in (UNDECIDED, UNREADABLE)}
        self.undecided = dict(sorted((reasons | judge.hazards).items()))
        guilty = found if found and found.kind != REFUSED else None
        fault = guilty.fault if guilty else next(iter(judge.inherited), None)
        cause = guilty or fault
        self.kind = WRONG_RESULT if guilty and guilty.difference else cause.kind if cause else None
        self.witness = cause.witness if cause else None
        name = trace[guilty.number].name if guilty else UNKNOWN_PASS
        self.pass_name = None if name == UNKNOWN_PASS else name
        self.suspects = _suspects(trace, guilty) if guilty and self.pass_name else []
        is_open = len(trace) - 1 in self.undecided
        self.verdict = FAULT if self.kind else REFUSED if found else UNDECIDED if is_open else SAFE
        stage = guilty.number if guilty else 0 if fault else found.number if found else len(trace) - 1
        super().__init__(trace, stage, fault, "")
        passed = [i for i in range(1, stage if found or fault else len(trace)) if not is_unchanged(trace, i)]
        self.skipped = [i for i in passed if i not in judge.statuses]
        self.uncompared = judge.comparisons.missing(passed)
        self.established = established(trace, judge, found, self.uncompared, passed)
        self.summary = self._guilt(guilty) if guilty else self._no_guilt()
        if may_be_new_input:
            self._doubt()

    @property
    def is_complete(self) -> bool:
        """Whether every stage was judged, and every function's results were compared across every pass."""
        return not (self.undecided or self.skipped or self.uncompared) and self.trace[0].name == INPUT

    def _doubt(self) -> None:
        self.summary = (
            f"Either the log starts on another input at stage {self.stage}, as with --split-input-file, or "
            f"{self.summary[0].lower()}{self.summary[1:]}"
        )
        self.undecided[self.stage] = (
            "to tell which, log one input and give it (--input, or program= in Python), or give the opt tool "
            "that made the log (--opt-tool)"
        )
        self.verdict, self.pass_name, self.kind, self.found = UNDECIDED, None, None, None
        self.fault = self.witness = None

    def _guilt(self, found: Break) -> str:
        if found.difference and found.witness:
            deed = f"changes the result: @{found.witness.entry} {found.difference}"
            deed += f", by {article(found.kind)}: {found.fault.message}" if found.fault else ""
        elif found.fault:
            verb = "leaves" if found.kind in MENDABLE else "introduces"
            deed = f"{verb} {article(found.kind)} in @{found.fault.function}: {found.fault.message}"
            deed += _origin(self.trace, found.fault) if found.kind in MENDABLE else ""
            deed += f"; it now requires {found.condition}" if found.condition else ""
        else:
            deed = {CRASH: "crashes the opt tool", INVALID_IR: "produces invalid IR"}[found.kind]
        if not self.suspects:
            which = (
                f"The pass after {self.trace[found.number - 1].name}" if found.number else "The first pass"
            )
            return f"{which}, which the log does not name, {deed}"
        if len(self.suspects) == 1:
            return f"{self.pass_name} {deed}"
        if found.earliest < 0 and found.number == 0:
            return f"Either the input, which the log does not show, or {self.pass_name} {deed}"
        return f"One of the stages from {self.suspects[0]} to {self.suspects[-1]} {deed}"

    def _no_guilt(self) -> str:
        if self.fault:
            what = f"{article(self.fault.kind)} in @{self.fault.function}"
            return f"No pass is to blame: the input already has {what}: {self.fault.message}"
        if self.found and self.found.failure:
            why = self.found.failure.diagnostics[0].message
            return f"No pass is to blame, but {self.trace[self.stage].name} refuses its input: {why}"
        if self.verdict == UNDECIDED:
            known = [i for i in range(len(self.trace)) if i not in self.undecided]
            first = known[-1] + 1 if known else 0
            rest = f"from {self.trace[first].name} on: {self.undecided[first]}"
            return f"No pass was found to break the program, but it is undecided {rest}"
        if self.trace[0].name != INPUT:
            unseen = f"the log does not show whether {self.trace[0].name}, the first, changed its results"
            return f"No pass was found to break the program, but {unseen}"
        if not self.is_complete:
            omitted = "stages are undecided" if self.undecided else "results were not compared"
            return f"No pass was found to break the program, but some {omitted}"
        return f"No pass breaks the program in {counted(len(self.trace), 'stage')}"

    @cached_property
    def changes(self) -> list[Change]:
        """What the pass changed, with the ops involved in the fault first."""
        found = self.found
        if found is None or found.failure or found.earliest < 1:
            return []
        try:
            before, after = (self.trace[i].program.module for i in (found.earliest - 1, found.number))
        except MemlabError:
            return []
        fault, effects = self.fault, self.trace[found.number].program.followed.contracts.effects
        story = {op.id for op in (fault.op, fault.free_op, fault.allocation_op) if op} if fault else set()

        def rank(change: Change) -> tuple[bool, bool, bool]:
            own = effects(change.op)
            return change.op.id not in story, not (own.frees or own.fresh), not own.touches_buffers

        return sorted(changes(before, after), key=rank)

    @cached_property
    def provenance(self) -> dict[Op, Provenance]:
        fault = self.fault
        story = [op for op in (fault.allocation_op, fault.free_op, fault.op) if op] if fault else []
        found = provenance(self.trace, self.stage, story)
        return {op: found[op.id] for op in story if any(found[op.id])}

    @property
    def leaks_from_the_start(self) -> bool:
        """Whether the first stage leaks, and no pass is blamed for a leak."""
        return self.excuses_leaks_at(0)

    def excuses_leaks_at(self, number: int) -> bool:
        """Whether a stage's leaks are those that a pipeline without deallocation is bound to have."""
        statuses = self._judge.statuses
        is_blamed = self.pass_name and self.kind in MENDABLE
        return statuses[number if number in statuses else 0].leaks and not is_blamed

    def wrong_result_at(self, number: int) -> str:
        """How a stage from the guilty one on gets the result wrong, or "" if it does not."""
        found = self.found
        if not found or not found.trial or number < found.number:
            return ""
        if number == found.number:
            return found.difference
        right, own = (
            attempt(self.trace[i].program.fitted(), found.trial) for i in (found.earliest - 1, number)
        )
        return difference(right, own) if right and own else ""

    def __str__(self) -> str:
        lines = [self.summary, *self._stage_notes(), *self._evidence_notes(), *self._ranges()]
        if self.fault:
            lines += ["", str(self.fault)]
            lines += [f"  {op.name} on line {op.line} was {past}" for op, past in self.provenance.items()]
        elif self.found and self.found.failure:
            lines += ["", *map(str, self.found.failure.diagnostics)]
        if self.changes:
            tally = Counter(change.action for change in self.changes)
            lines += ["", f"Ops changed: {', '.join(f'{count} {action}' for action, count in tally.items())}"]
            lines += [
                f"  {c.action:<9} line {c.op.line}: {_brief(c.op)}" for c in self.changes[:_MOST_CHANGES]
            ]
            lines += [f"  and {hidden:,} more"] if (hidden := len(self.changes) - _MOST_CHANGES) > 0 else []
        return "\n".join(lines)

    def _stage_notes(self) -> Iterator[str]:
        """The report's lines on which stage is blamed, and how surely."""
        stage = self.trace[self.stage]
        if self.pass_name:
            dump = f", dumped {stage.place}" if isinstance(stage, LogStage) else ""
            yield f"  stage {self.stage} of {len(self.trace) - 1}{dump}"
        if self.skipped:
            yield "  the log is long, so it was bisected: an earlier fault that was mended may be missed"
        if len(self.suspects) > 1:
            yield f"  suspects: {', '.join(self.suspects)}"
        if self.trace[0].name != INPUT and (self.found.earliest < 0 if self.found else self.verdict == SAFE):
            yield "  give the input (--input, or program= in Python) to judge the first pass"

    def _evidence_notes(self) -> Iterator[str]:
        """The report's lines on what was and was not checked."""
        stage = self.trace[self.stage]
        story = (self.fault.op, self.fault.free_op) if self.fault else ()
        if not isinstance(stage, LogStage) and any(op and op.generated for op in story):
            yield "  lines are the input's: an op that a pass made is shown at the op that caused it"
        if self.kind == WRONG_RESULT:
            yield f"  witness: {self.witness}"
        if self._may_be_new_input:
            yield f"  {self.undecided[self.stage]}"
        if self.verdict == SAFE and self._judge.statuses[len(self.trace) - 1].leaks:
            since = ", as it did from the start" if self.leaks_from_the_start else ""
            yield f"  the program leaks{since}: no pass here deallocates"

    def _ranges(self) -> Iterator[str]:
        for about, group in groupby(self.established, lambda one: one.about):
            ranges = list(group)
            yield from ("", about.capitalize())
            yield from (f"  {one.stages_in(self.trace)}: {one}" for one in ranges[:_MOST_RANGES])
            if hidden := len(ranges[_MOST_RANGES:]):
                yield f"  and {counted(hidden, 'more range')}, which the JSON lists"

    def to_json(self) -> dict[str, Any]:
        failure = self.found and self.found.failure
        return {
            "pass": self.pass_name,
            "kind": self.kind,
            "verdict": self.verdict,
            "summary": self.summary,
            "stage": self.stage if self.found else None,
            "suspects": self.suspects,
            "undecided": [
                {"stage": i, "pass": self.trace[i].name, "reason": r} for i, r in self.undecided.items()
            ],
            "skipped": [{"stage": i, "pass": self.trace[i].name} for i in self.skipped],
            "uncompared": [one._asdict() for one in self.uncompared],
            "established": [one._asdict() for one in self.established],
            "message": failure.diagnostics[0].message if failure else None,
            "fault": self.fault and self.fault.to_json(),
            "witness": self.witness and self.witness.to_json(),
            "provenance": [
                {"op": op.name, "line": op.line, **past._asdict()} for op, past in self.provenance.items()
            ],
            "changes": [{"action": c.action, "op": c.op.name, "line": c.op.line} for c in self.changes],
        }

    def to_frame(self) -> pd.DataFrame:
        """One row for each stage that was judged."""
        import pandas as pd

        rows = [
            (
                self.trace[i].name,
                s.verdict,
                ", ".join(sorted(s.kinds)) or s.reason,
                i == self.stage and bool(self.pass_name),
            )
            for i, s in self._judge.statuses.items()
        ]
        return pd.DataFrame(rows, list(self._judge.statuses), ["stage", "verdict", "detail", "blamed"])


def _suspects(trace: Trace, found: Break) -> list[str]:
    if found.failure and found.failure.suspects:
        return list(found.failure.suspects)
    earlier = [i for i in range(found.earliest, found.number) if not is_unchanged(trace, i)]
    return [trace[i].name if i >= 0 else INPUT for i in (*earlier, found.number)]


def _origin(trace: Trace, fault: Fault) -> str:
    """Names the value of the input that a buffer was made for, if the log has locations."""
    made, start = fault.allocation_op, trace[0]
    if made is None or start.name != INPUT or quote(start.program.name) not in made.location:
        return ""
    place = first_position(made.location)
    same = (op for op in start.program.module.walk() if op.results and (op.line, op.column) == place)
    return next((f", which holds {op.results[0]!r} of line {op.line} of the input" for op in same), "")


def _brief(op: Op) -> str:
    return f"{op.name} @{op.symbol}" if op.symbol else repr(op)[:100]
