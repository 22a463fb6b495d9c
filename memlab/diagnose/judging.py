"""Walks a trace from its start, and finds the first stage that is broken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from memlab.checker.replays import MENDABLE
from memlab.diagnose.behaviour import (
    MAX_STEPS,
    Outcome,
    Trial,
    attempt,
    difference,
    is_reproducible,
    lasting,
    trials,
)
from memlab.diagnose.hazards import USUAL_STACK_BYTES, newly_shared, parallel_owners
from memlab.diagnose.log import LogStage
from memlab.diagnose.stages import (
    REFUSED,
    WRONG_RESULT,
    Failure,
    ToolStage,
    inserts_frees,
    lowered_op,
)
from memlab.errors import InputError, MemlabError, ToolCrash
from memlab.interpreter import Fault, Keys, Witness
from memlab.interpreter.faults import BAD_LAYOUT, OUT_OF_BOUNDS
from memlab.interpreter.result import FAULT, SAFE, UNDECIDED
from memlab.program import Program
from memlab.trace import INPUT, Trace

UNREADABLE = "unreadable"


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


class Status(NamedTuple):
    """What became known of one stage. `verdict` is safe, fault, undecided, unreadable or a failure's kind."""

    verdict: str
    reason: str = ""
    kinds: frozenset[str] = frozenset()
    frees: int = 0

    @property
    def is_known(self) -> bool:
        return self.verdict in (SAFE, FAULT)

    @property
    def leaks(self) -> bool:
        return not self.kinds.isdisjoint(MENDABLE)


class Judge:
    """After `find`, `statuses` covers the stages looked at, and `inherited` has the input's own faults."""

    def __init__(self, trace: Trace, on_stage: Callable[[int], object]) -> None:
        self.statuses: list[Status] = []
        self.inherited: list[Fault] = []
        self.compared: dict[str, int] = {}  # the last stage at which each entry's results were compared
        self._trace = trace
        self._on_stage = on_stage
        self._references: dict[Trial, tuple[int, Outcome]] = {}
        self._given_up: set[Trial] = set()
        self._leak: Break | None = None  # a leak that a later pass may yet mend
        self._leak_is_owed = False  # deallocation has run, and left it
        self._owners: dict[int, list[int]] = {}
        self._race = ""
        self._fitted_stack: set[Trial] = set()

    def find(self) -> Break | None:
        for number in range(len(self._trace)):
            self._on_stage(number)
            if found := self._examine(number):
                return self._leak if self._leak and self._leak_is_owed and self._still_leaks() else found
        return self._leak if self.statuses[-1].verdict != REFUSED else None

    def _still_leaks(self) -> bool:
        try:
            return any(fault.kind in MENDABLE for fault in self._trace[-1].check().faults)
        except MemlabError:
            return False

    def _examine(self, number: int) -> Break | None:
        stage = self._trace[number]
        if isinstance(stage, ToolStage) and (failure := stage.failure):
            self.statuses.append(Status(failure.kind, failure.diagnostics[0].message))
            return Break(number, number, failure.kind, failure=failure)
        if isinstance(stage, LogStage) and stage.unchanged and self._is_judged_alike(number):
            self.statuses.append(self.statuses[-1])
            self._references = {
                t: (number if n == number - 1 else n, o) for t, (n, o) in self._references.items()
            }
            self.compared = {entry: number if n == number - 1 else n for entry, n in self.compared.items()}
            return None
        try:
            program = stage.program
        except (InputError, ToolCrash) as error:
            self.statuses.append(Status(UNREADABLE, error.diagnostics[0].message))
            return None
        if lowered := lowered_op(program):
            self.statuses.append(Status(UNDECIDED, f"it is lowered past buffers, to {lowered.name}"))
            return None
        checked = stage.check()
        outcomes = self._attempts(program)
        met = {trial: outcome.run.faults for trial, outcome in outcomes.items()}
        # Made-up arguments may break a function's own rules, so those runs count only if they once went well.
        found = [fault for trial in met if not trial.types for fault in met[trial]] + list(checked.faults)
        found += [fault for trial in met if trial.types and trial in self._references for fault in met[trial]]
        faults = [fault for fault in found if not (stage.leaks_pending and fault.kind in MENDABLE)]
        doubt = self._hazard(program, outcomes) or next(
            (question.reason for question in checked.questions), ""
        )
        verdict, reason = (FAULT, "") if faults else (UNDECIDED, doubt) if doubt else (SAFE, "")
        self.statuses.append(
            Status(verdict, reason, frozenset(f.kind for f in faults), stage.counts["frees"])
        )
        return (
            self._new_fault(number, lasting(faults))
            or self._new_result(number, outcomes)
            or self._new_leak(number, [fault for fault in faults if fault.kind in MENDABLE])
        )

    def _hazard(self, program: Program, outcomes: dict[Trial, Outcome]) -> str:
        owners, self._owners = self._owners, parallel_owners(program)
        self._race = self._race or newly_shared(owners, self._owners, program)
        for trial, outcome in outcomes.items():
            if (size := outcome.run.peak_stack_bytes) <= USUAL_STACK_BYTES:
                self._fitted_stack.add(trial)
            elif trial in self._fitted_stack:
                return f"@{trial.entry} now needs {size >> 20} MiB of stack, which may overflow it"
        return self._race

    def _is_judged_alike(self, number: int) -> bool:
        return number > 0 and self._trace[number].leaks_pending == self._trace[number - 1].leaks_pending

    def _attempts(self, program: Program) -> dict[Trial, Outcome]:
        keys = Keys(program.module, program.contracts)
        outcomes = {
            t: o for t in trials(program) if t not in self._given_up and (o := attempt(program, t, keys))
        }
        self._given_up.update(trial for trial, outcome in outcomes.items() if outcome.run.steps >= MAX_STEPS)
        return outcomes

    def _new_fault(self, number: int, faults: Sequence[Fault]) -> Break | None:
        if number == 0 and self._trace[0].name == INPUT:
            self.inherited = list(faults)
            return None
        breaks = (self._traced_back(number, fault) for fault in faults)
        return min(filter(None, breaks), key=lambda found: found.number, default=None)

    def _traced_back(self, number: int, fault: Fault) -> Break | None:
        """Replay the witness on earlier stages, up to one without the fault. None if the input has it."""
        earliest = number
        for earlier in reversed(range(number)):
            status = self.statuses[earlier]
            replayed = self._replay(earlier, fault)
            if replayed and self._trace[earlier].name == INPUT:
                self.inherited = self.inherited or replayed
                return None
            if replayed and not status.kinds.isdisjoint(f.kind for f in replayed):
                return None  # that stage was judged with this fault, and passed
            if replayed:
                number = earliest = earlier
                fault = replayed[0]
            elif replayed is not None or status.is_known:
                is_old = replayed is None and fault.kind in status.kinds
                return None if is_old else Break(number, earliest, fault.kind, fault, witness=fault.witness)
            else:
                earliest = earlier
        return Break(
            number, earliest if self._trace[0].name == INPUT else -1, fault.kind, fault, witness=fault.witness
        )

    def _replay(self, number: int, fault: Fault) -> list[Fault] | None:
        """None if the stage cannot be run on these inputs."""
        bounds = fault.kind in (OUT_OF_BOUNDS, BAD_LAYOUT)
        try:
            program = self._trace[number].program
            if lowered_op(program):
                return None
            run = program.run(fault.witness, lifetimes_only=not bounds)
        except MemlabError:
            return None
        return lasting(run.faults) or (None if run.reason else [])

    def _new_result(self, number: int, outcomes: dict[Trial, Outcome]) -> Break | None:
        for trial, outcome in outcomes.items():
            if not outcome.is_complete:
                continue
            if trial in self._references:
                earlier, reference = self._references[trial]
                changed = difference(reference, outcome)
                if changed and is_reproducible(self._trace[earlier].program, trial, reference):
                    return Break(
                        number, earlier + 1, WRONG_RESULT, None, None, trial, outcome.witness, changed
                    )
                if not changed:
                    self.compared[trial.entry] = number
            self._references[trial] = number, outcome
        return None

    def _new_leak(self, number: int, leaks: Sequence[Fault]) -> Break | None:
        """A leak is broken at once in a program that freed all it had. Any other has until the end."""
        status, stage = self.statuses[number], self._trace[number]
        if not leaks:
            self._leak = None if status.is_known else self._leak
            return None
        known = [i for i in range(number) if self.statuses[i].is_known or self._trace[i].leaks_pending]
        before = self.statuses[known[-1]] if known else None
        found = Break(
            number, known[-1] + 1 if known else number, leaks[0].kind, leaks[0], witness=leaks[0].witness
        )
        was_pending = bool(known) and self._trace[known[-1]].leaks_pending
        deallocated = (
            was_pending or inserts_frees(stage.name) or bool(before and status.frees > before.frees == 0)
        )
        if before and before.frees and not before.leaks and not deallocated:
            return found
        if (deallocated and not self._leak_is_owed) or (before and not before.leaks and not self._leak):
            self._leak, self._leak_is_owed = found, deallocated
        return None
