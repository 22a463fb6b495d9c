"""Goes through the stages of a trace in order, and finds the first that is broken."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from memlab.checker import CheckResult
from memlab.checker.replay.overruns import CONDITIONAL, PROVED, Need
from memlab.checker.replay.replays import MENDABLE
from memlab.diagnose.blaming.comparisons import Comparisons
from memlab.diagnose.blaming.hazards import newly_shared, parallel_owners
from memlab.diagnose.common.behaviour import (
    MAX_STEPS,
    MOST_ENTRIES,
    Trial,
    TrialResult,
    attempt,
    difference,
    has_tensors,
    is_out_of_steps,
    is_reproducible,
    keys_of,
    lasting,
    public_functions,
    trials,
    why_incomparable,
)
from memlab.diagnose.common.stages import (
    WRONG_RESULT,
    Failure,
    ToolStage,
    inserts_frees,
    is_unchanged,
)
from memlab.errors import ContractError, InputError, MemlabError, ToolCrash
from memlab.interpreter import Fault, Witness
from memlab.interpreter.records.faults import NEED_A_FULL_RUN, UNINITIALIZED_READ
from memlab.interpreter.records.result import FAULT, SAFE, UNDECIDED
from memlab.program import Program
from memlab.semantics.resources import sparse
from memlab.trace import INPUT, Stage, Trace

UNREADABLE = "unreadable"
UNSEEN_INPUT = -1
SHOWN_BY_A_RUN, ONLY_RUN = "shown by a run", "only tried in runs"
# A proof of bounds is slow on pointers, and where it fails. After more lowering it seldom succeeds.
_MOST_FAILED_PROOFS = 2


class Break(NamedTuple):
    """Stage `number` is broken. The stages from `earliest` on may be too: nothing is known of them."""

    number: int
    earliest: int
    kind: str
    fault: Fault | None = None
    failure: Failure | None = None
    trial: Trial | None = None
    witness: Witness | None = None
    difference: str = ""
    condition: str = ""  # what the stage requires of its inputs, and the earlier ones did not


def _faulty(number: int, earliest: int, fault: Fault) -> Break:
    return Break(number, earliest, fault.kind, fault, witness=fault.witness)


class Status(NamedTuple):
    """What became known of a stage. `verdict` is safe, fault, undecided, unreadable or a failure's kind."""

    verdict: str
    reason: str = ""
    kinds: frozenset[str] = frozenset()
    frees: int = 0
    has_tensors: bool = False
    has_pending_leaks: bool = False
    bounds: str = ""

    @property
    def is_known(self) -> bool:
        return self.verdict in (SAFE, FAULT)

    @property
    def leaks(self) -> bool:
        return not self.kinds.isdisjoint(MENDABLE)


def _status(stage: Stage, faults: Sequence[Fault]) -> Status:
    verdict, reason = SAFE, ""
    if faults:
        first = faults[0]
        verdict, reason = FAULT, f"{first.message} (line {(first.allocation_op or first.op).line})"
    kinds = frozenset(fault.kind for fault in faults)
    return Status(verdict, reason, kinds, stage.counts["frees"], has_tensors(stage.program))


class Judge:
    """After `find`, `statuses` has the stages looked at, and `inherited` the faults of the first."""

    def __init__(self, trace: Trace) -> None:
        self.statuses: dict[int, Status] = {}
        self.inherited: list[Fault] = []
        self.comparisons = Comparisons()
        self.hazards: dict[int, str] = {}  # what the passes so far may have broken, which no check shows
        self._trace = trace
        self._references: dict[Trial, tuple[int, TrialResult]] = {}
        self._trials: dict[str, Trial] = {}  # the latest of each function
        self._given_up: set[Trial] = set()
        self._leak: Break | None = None  # one that deallocation has left, and a later pass may yet mend
        self._owners: dict[int, list[int]] = {}
        self._race = ""
        self._failed_proofs = 0
        self._budget: dict[str, int] = {}  # for checks, once a replay has used up the usual one
        self._bounded: int | None = None  # the latest stage whose accesses are all accounted for
        self._needs: list[Need] = []  # of the stages up to that one

    def find(self, numbers: Iterable[int]) -> Break | None:
        """Judge these stages, of which the first must be stage 0."""
        found = next(filter(None, map(self._examine, numbers)), None)
        if found:
            return self._leak if self._leak and self._still_leaks() else found
        if self.inherited and self._trace[0].name != INPUT:
            return _faulty(0, UNSEEN_INPUT, self.inherited[0])
        return self._leak

    def _still_leaks(self) -> bool:
        last = self._trace[-1]
        if isinstance(last, ToolStage) and last.failure:
            return False
        try:
            checked = last.program.check(leaks_pending=last.leaks_pending, lifetimes_only=True)
            return any(fault.kind in MENDABLE for fault in checked.faults)
        except MemlabError:
            return False

    def _examine(self, number: int) -> Break | None:
        stage = self._trace[number]
        if isinstance(stage, ToolStage) and (failure := stage.failure):
            self.statuses[number] = Status(failure.kind, failure.diagnostics[0].message)
            return Break(number, number, failure.kind, failure=failure)
        if number - 1 in self.statuses and is_unchanged(self._trace, number):
            self._repeat_previous(number)
            return None
        try:
            program = stage.program.fitted()
        except (InputError, ToolCrash) as error:
            if isinstance(error, ContractError) and number == 0:
                raise
            self.statuses[number] = Status(UNREADABLE, error.diagnostics[0].message)
            for entry in self.comparisons.functions:
                self.comparisons.skip(entry, number, "a stage cannot be read")
            return None
        return self._examine_program(number, program)

    def _repeat_previous(self, number: int) -> None:
        self.statuses[number] = self.statuses[number - 1]
        if self._bounded == number - 1:
            self._bounded = number
        if number - 1 in self.hazards:
            self.hazards[number] = self.hazards[number - 1]
        for trial, (earlier, outcome) in self._references.items():
            if earlier == number - 1:
                self._references[trial] = number, outcome

    def _examine_program(self, number: int, program: Program) -> Break | None:
        stage, outcomes = self._trace[number], self._attempts(number, program)
        of_main = [f for trial, o in outcomes.items() if not trial.types for f in o.run.faults]
        if found := self._new_fault(number, lasting(of_main)):
            self.statuses[number] = Status(FAULT, "", frozenset(fault.kind for fault in lasting(of_main)))
            return self._with_wrong_output(found, outcomes)
        if hazard := self._hazard(program):
            self.hazards[number] = hazard
        closed = [trial for trial, outcome in outcomes.items() if not trial.types and outcome.is_complete]
        is_settled = len(closed) == len(public_functions(program)) > 0  # no input could lead to another run
        if is_settled and of_main and not stage.leaks_pending:
            self.statuses[number] = _status(stage, of_main)._replace(bounds=SHOWN_BY_A_RUN)
            return self._new_result(number, outcomes) or self._new_leak(number, of_main)
        checked, bounds = self._check(stage, is_settled)
        if any(question.reason.endswith(" steps") for question in checked.questions):
            self._budget = {"max_steps": MAX_STEPS}  # lowering makes runs longer still
        # Made-up arguments may break a function's own rules, so such a run counts only if it once went well.
        trusted = [
            outcome for trial, outcome in outcomes.items() if trial.types and trial in self._references
        ]
        others = [*checked.faults, *(fault for outcome in trusted for fault in outcome.run.faults)]
        faults = lasting([*of_main, *others]) if stage.leaks_pending else [*of_main, *others]
        status = _status(stage, faults)._replace(has_pending_leaks=bool(checked.pending), bounds=bounds)
        if not faults and checked.lifetimes == UNDECIDED:
            status = status._replace(verdict=UNDECIDED, reason=checked.questions[0].reason)
        self.statuses[number] = status
        return (
            self._new_fault(number, lasting(others))
            or self._new_requirement(number, checked)
            or self._new_result(number, outcomes)
            or self._new_leak(number, [fault for fault in faults if fault.kind in MENDABLE])
        )

    def _check(self, stage: Stage, is_settled: bool) -> tuple[CheckResult, str]:
        """The check of a stage, and how its bounds stand. Those get no proof while lifetimes stay open."""
        has_pointers = stage.program.followed.contracts.follows_pointers
        skips_bounds = is_settled or has_pointers or self._failed_proofs >= _MOST_FAILED_PROOFS
        latest = next(reversed(self.statuses.values()), Status(SAFE))
        check = partial(stage.program.check, leaks_pending=stage.leaks_pending, **self._budget)
        if skips_bounds or latest.verdict == UNDECIDED:
            checked = check(lifetimes_only=True)
            if skips_bounds or checked.lifetimes == UNDECIDED:
                return checked, SHOWN_BY_A_RUN if is_settled else ONLY_RUN
        checked = check() if self._budget else stage.check()
        self._failed_proofs += checked.bounds == UNDECIDED and checked.lifetimes != UNDECIDED
        return checked, checked.bounds or ONLY_RUN

    def _with_wrong_output(self, found: Break, outcomes: dict[Trial, TrialResult]) -> Break:
        """A program that prints an unset value runs on, so it may be known what it should have printed."""
        for trial, outcome in outcomes.items():
            if found.kind == UNINITIALIZED_READ and found.fault in outcome.run.faults:
                earlier, reference = self._references.get(trial, (None, None))
                if reference and earlier == found.earliest - 1 and outcome.run.output:
                    return found._replace(difference=difference(reference, outcome))
        return found

    def _attempts(self, number: int, program: Program) -> dict[Trial, TrialResult]:
        keys = keys_of(program)
        entries = [keys.function(function) for function in public_functions(program)]
        self.comparisons.expect(entries, number)
        for entry in entries[MOST_ENTRIES:]:
            self.comparisons.skip(entry, number, f"only the first {MOST_ENTRIES} functions are run")
        outcomes = {}
        long = {trial.outline for trial in self._given_up}  # such a run is not repeated on other contents
        for trial in list(trials(program, self._trials.values())):
            if self._trials.get(trial.entry, trial).types != trial.types:
                self.comparisons.skip(trial.entry, number, "its arguments change")
            self._trials[trial.entry] = trial
            if trial.outline in long:
                continue
            if outcome := attempt(program, trial, keys):
                outcomes[trial] = outcome
                long.update([trial.outline] if outcome.is_long else [])
            else:
                self.comparisons.skip(trial.entry, number, "no arguments can be made up for it")
            gc.collect(1)  # a run leaves its compiled code behind, which would add to the checker's peak
        self._given_up.update(trial for trial, outcome in outcomes.items() if is_out_of_steps(outcome.run))
        return outcomes

    def _hazard(self, program: Program) -> str:
        owners, self._owners = self._owners, parallel_owners(program)
        self._race = self._race or newly_shared(owners, self._owners, program)
        return self._race

    def _before(self, number: int) -> list[int]:
        """The stages judged before this one, latest first."""
        return [earlier for earlier in reversed(self.statuses) if earlier < number]

    def _new_fault(self, number: int, faults: Sequence[Fault]) -> Break | None:
        # A log that does not show its input may start with a fault that is the input's. Look for a surer one.
        if number == 0 and not inserts_frees(self._trace[0].name):
            self.inherited += faults
            return None
        breaks = (self._traced_back(number, fault) for fault in faults)
        return min(filter(None, breaks), key=lambda found: found.number, default=None)

    def _traced_back(self, number: int, fault: Fault) -> Break | None:
        """Replay the witness on earlier stages to find where the fault starts. None if it is not new."""
        for earlier in self._before(number):
            status, replayed = self.statuses[earlier], self._replay(earlier, fault)
            if replayed and not status.kinds.isdisjoint(f.kind for f in replayed):
                return None  # that stage was judged with this fault, and passed
            if replayed and self._trace[earlier].name == INPUT:
                self.inherited = self.inherited or replayed
                return None
            if replayed:
                number, fault = earlier, replayed[0]
            elif replayed is not None or status.is_known:
                is_old = replayed is None and fault.kind in status.kinds
                return None if is_old else _faulty(number, earlier + 1, fault)
        return _faulty(number, 0 if self._trace[0].name == INPUT else UNSEEN_INPUT, fault)

    def _replay(self, number: int, fault: Fault) -> list[Fault] | None:
        """The faults of a stage on the fault's witness; None if it cannot be run on those inputs."""
        try:
            program = self._trace[number].program
            run = program.run(fault.witness, lifetimes_only=fault.kind not in NEED_A_FULL_RUN)
        except MemlabError:
            return None
        # A witness that runs on past one fault is about a later one, which an earlier fault does not excuse.
        found = [f for f in lasting(run.faults) if not fault.witness.keep_going or f.kind == fault.kind]
        return found or (None if run.reason else [])

    def _new_requirement(self, number: int, checked: CheckResult) -> Break | None:
        """An input that all earlier stages allow, and that now goes out of bounds."""
        earlier, needs = self._bounded, self._needs
        if checked.bounds_report is None:
            return None
        if checked.bounds in (PROVED, CONDITIONAL) and not checked.trusted:
            self._bounded, self._needs = number, list(dict.fromkeys(needs + checked.bounds_report.needs))
        if earlier is None or not (checked.requires or checked.bounds == UNDECIDED):
            return None
        for requirement in checked.beyond(needs).requires:
            if (fault := requirement.fault) and self._replay(earlier, fault) == []:
                return _faulty(number, earlier + 1, fault)._replace(condition=requirement.condition)
        return None

    def _new_result(self, number: int, outcomes: dict[Trial, TrialResult]) -> Break | None:
        for trial, outcome in outcomes.items():
            if lasting(outcome.run.faults):
                self.comparisons.skip(trial.entry, number, "its run meets a fault")
                continue
            if trial in self._references and (found := self._compare(number, trial, outcome)):
                return found
            if outcome.is_complete:
                self._references[trial] = number, outcome
            else:
                self.comparisons.skip(trial.entry, number, outcome.run.reason.partition("; ")[0])
        return None

    def _compare(self, number: int, trial: Trial, outcome: TrialResult) -> Break | None:
        """Hold a run against the latest that came to its end."""
        earlier, reference = self._references[trial]
        if changed := difference(reference, outcome):
            if is_reproducible(self._trace[earlier].program, trial, reference):
                return Break(number, earlier + 1, WRONG_RESULT, None, None, trial, outcome.witness, changed)
            self.comparisons.skip(
                trial.entry, number, "the results rest on uninitialised memory or addresses"
            )
        elif outcome.is_complete and (why := why_incomparable(reference, outcome)):
            self.comparisons.skip(trial.entry, number, why)
        elif outcome.is_complete:
            self.comparisons.agree(trial.entry, earlier, number)
        return None

    def _new_leak(self, number: int, leaks: Sequence[Fault]) -> Break | None:
        """A leak in a program that freed everything is a break now, unless bufferization has just made it.

        Any other leak is a break only if deallocation runs and leaves it. None frees a sparse tensor.
        """
        status, stage = self.statuses[number], self._trace[number]
        if not leaks:
            if status.is_known:
                self._leak = None
            return None
        telling = (
            i for i in self._before(number) if self.statuses[i].is_known or self._trace[i].leaks_pending
        )
        earlier = next(telling, None)
        before = None if earlier is None else self.statuses[earlier]
        first = 0 if earlier is None else earlier + 1
        if lost := next(
            (f for f in leaks if f.allocation and f.allocation.allocator == sparse.ALLOCATOR), None
        ):
            return _faulty(number, first, lost)
        found = _faulty(number, first, leaks[0])
        was_pending = earlier is not None and self._trace[earlier].leaks_pending
        # Frees count as new in the first stage that can be decided, as nothing is known of those before it.
        gained_frees = number > 0 and status.frees > (before.frees if before else 0) == 0
        deallocated = was_pending or gained_frees or inserts_frees(stage.name)
        is_new = before is not None and not before.leaks
        if before and before.frees and is_new and not deallocated:
            only_bufferizes = before.has_tensors and status.frees >= before.frees
            return None if only_bufferizes else found
        if deallocated and not self._leak:
            self._leak = found
        return None
