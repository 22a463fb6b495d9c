"""Runs witnesses in the interpreter and keeps the faults that they show."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain

from memlab import interpreter
from memlab.checker.domain.alarms import Alarm
from memlab.checker.replay.overrun_runs import OF_BOUNDS
from memlab.checker.replay.witnesses import roomier
from memlab.checker.structure.module_facts import ModuleFacts, is_ownership_assertion, is_program
from memlab.errors import InputError
from memlab.interpreter import Fault, Keys, RunResult, Witness
from memlab.interpreter.records.faults import ABI_VIOLATION, ASSERTION, LEAK
from memlab.ir import Op
from memlab.semantics import Role

# What deallocation has yet to mend.
MENDABLE = (LEAK, ABI_VIOLATION)
_NOT_OF_LIFETIMES = (*OF_BOUNDS, ASSERTION)
_STEPS_TO_START, _BRIEF_STEPS = 200, 20_000
_BRIEF_RUNS_TO_WAIT = 4
_RAN, _STUCK, _TOO_LONG = "ran", "stuck", "too long"


def _ending(result: RunResult | None, most_steps: int) -> str:
    if result and result.steps >= most_steps:
        return _TOO_LONG
    is_stuck = not result or result.reason or any(fault.kind in OF_BOUNDS for fault in result.faults[:1])
    return _STUCK if is_stuck else _RAN


class Replays:
    """`steps` is what is left of the budget for all runs. `stopped` says why an entry's run was cut short.

    While `postponed` is a list, a very long run is put there instead of being made.
    """

    def __init__(self, facts: ModuleFacts, steps: int, leaks_pending: bool) -> None:
        self.keys = Keys(facts.module, facts.contracts)
        self.steps = steps
        self.stopped: dict[Op, str] = {}
        self.postponed: list[tuple[Op, Witness]] | None = None
        self._facts = facts
        self._leaks_pending = leaks_pending
        self._brief = _BRIEF_STEPS + 2 * facts.size
        self._endings: dict[str, str] = {}
        self._first: dict[tuple[str, Op, Op | None], Fault] = {}
        self._later: dict[tuple[str, Op, Op | None], Fault] = {}  # met only after another fault
        self._shown: dict[tuple[Op, bool], bool] = {}

    def has_shown(self, alarm: Alarm, directly: bool = False) -> bool:
        """Whether a run had a fault at the alarm's op, of any kind; with `directly`, as its first fault."""
        found = self._shown.get((alarm.op, alarm.kind == LEAK))
        return found is not None and (found or not directly)

    @property
    def any_fault(self) -> bool:
        return bool(self._first)

    def attempt(self, entry: Op, witness: Witness, briefly: bool = False) -> None:
        """Run it, with larger sizes if it goes out of bounds or gets stuck for want of them.

        Checking bounds means running every loop, so a long run does without.
        """
        for candidate in chain([witness], roomier(witness, entry)):
            ending = self._try(entry, candidate, self._brief)
            if ending == _RAN or (briefly and ending == _TOO_LONG):
                return
            if ending == _TOO_LONG:
                break
        else:
            candidate = witness
        candidate = candidate._replace(check_bounds=False)
        if briefly:
            self._try(entry, candidate, self._brief)
        else:
            self.run_at_length(entry, candidate)

    def run_at_length(self, entry: Op, witness: Witness) -> None:
        patience, key = self._brief * _BRIEF_RUNS_TO_WAIT, f"{witness.to_json()}"
        if self.postponed is None or patience >= self.steps // 2 or key in self._endings:
            self._try(entry, witness, self.steps // 2)
            return
        before = self.steps, dict(self.stopped)
        if self._try(entry, witness, patience) == _TOO_LONG:
            self.steps, self.stopped = before
            del self._endings[key]
            self.postponed.append((entry, witness))

    def _try(self, entry: Op, witness: Witness, most_steps: int) -> str:
        key = f"{witness.to_json()}"
        if key not in self._endings and self.steps > 0:
            result = self._run(witness, min(most_steps, self.steps) + 1)
            self.steps -= _STEPS_TO_START + (result.steps if result else 0)
            self._endings[key] = _ending(result, most_steps)
            if result and result.reason and not witness.check_bounds:
                self.stopped.setdefault(entry, result.reason)
        return self._endings.get(key, _RAN)

    @cached_property
    def _interpret(self) -> Callable[..., RunResult]:
        """The interpreter is imported only if a run is needed."""
        return partial(
            interpreter.run, self._facts.module, self._facts.contracts, lifetimes_only=True, keep_going=True
        )

    def _run(self, witness: Witness, most_steps: int) -> RunResult | None:
        try:
            result = self._interpret(witness, max_steps=most_steps, keys=self.keys)
        except InputError:
            return None  # no buffer of these sizes has the parameter's layout
        is_first = True
        for fault in result.faults:
            if self._counts(fault):
                fault.witness = fault.witness._replace(keep_going=not is_first)
                key = (fault.kind, fault.op, fault.allocation_op)
                (self._first if is_first else self._later).setdefault(key, fault)
                place = (fault.op, fault.kind == LEAK)
                self._shown[place] = is_first or self._shown.get(place, False)
                if fault.work and fault.free_op:  # the alarm of a race is at the end of the buffer
                    self._shown[fault.free_op, False] = True
            # Faults found at the exit do not stop a run.
            is_first &= fault.kind in MENDABLE or self._facts.contracts.effects(fault.op).role is Role.RETURN
        return result

    def _counts(self, fault: Fault) -> bool:
        if fault.kind in OF_BOUNDS or (fault.kind == ASSERTION and not is_ownership_assertion(fault.op)):
            return False
        return not (self._leaks_pending and fault.kind in MENDABLE)

    def faults(self) -> list[Fault]:
        """The faults grouped by allocation site. Those of a whole program come first, and leaks late."""
        found = list(self._first.values())
        covered = {(fault.allocation_op, kind) for fault in found for kind in (fault.kind, *MENDABLE)}
        for fault in self._later.values():
            if (fault.allocation_op, fault.kind) not in covered and fault.kind not in _NOT_OF_LIFETIMES:
                covered.update((fault.allocation_op, kind) for kind in (fault.kind, *MENDABLE))
                found.append(fault)
        found.sort(
            key=lambda f: (not (f.entry and is_program(f.entry)), f.kind == ABI_VIOLATION, f.kind == LEAK)
        )
        sites = {site: i for i, site in enumerate(dict.fromkeys(f.allocation_op or f.op for f in found))}
        return sorted(found, key=lambda fault: sites[fault.allocation_op or fault.op])
