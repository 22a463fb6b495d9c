"""From alarms to a verdict: replays each alarm, and proves again with more precision where some remain."""

from __future__ import annotations

import copy
from collections import Counter

from memlab.checker.domain import global_cells
from memlab.checker.domain.alarms import LOWERING, Alarm, AlarmGroup, unpack
from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.entries import run_entry
from memlab.checker.proof.summaries import Summaries
from memlab.checker.replay.replays import MENDABLE, Replays
from memlab.checker.replay.witnesses import guesses, long_guesses, witness_of
from memlab.checker.structure.module_facts import ModuleFacts, is_program
from memlab.checker.symbolic.decision_diagrams import Diagrams, Exhausted
from memlab.checker.symbolic.quick_models import Model, search
from memlab.interpreter import Witness
from memlab.interpreter.records.faults import LEAK
from memlab.ir import Op

# How many iterations of each loop the later rounds follow one by one.
_DEPTHS = (1, 2, 4)
_WORK_PER_OP, _WORK_PER_OP_AND_ROUND = 1000, 100
_LONG_FUNCTION = 500
_WORK_PER_ROUND = 300_000
_WORK_AFTER_A_FAULT = 30_000
_ALARMS_LISTED_IN_FULL = 500_000
_TRIES_PER_ALARM = 3
_STEPS_GUESSED_AFTER_A_FAULT = 4000
_MOST_SOLVER_CALLS = 200


class Refinement:
    """After `conclude`, `states` has each entry's most precise proof, and `exhausted` those with none.

    `short_of_work` are those whose last proof ran out of work, and `trusted` is what that proof assumed.
    """

    def __init__(self, facts: ModuleFacts, leaks_pending: bool, max_work: int, max_steps: int) -> None:
        self.facts = facts
        self.summaries = Summaries(facts, Diagrams(room=max_work * 2 // 3))
        self.replays = Replays(facts, max_steps, leaks_pending)
        self.states: dict[Op, AbstractState] = {}
        self.exhausted: list[Op] = []
        self.short_of_work: set[Op] = set()
        self.trusted: set[str] = set()
        self._ignored = (LOWERING, *MENDABLE) if leaks_pending else (LOWERING,)
        self._max_work = max_work
        self._listed = self._guessed = 0
        self._visits: Counter[AlarmGroup] = Counter()
        self._solver_calls = 0

    def conclude(self) -> None:
        """Prove every entry, replay or refute its alarms, and retry with fewer approximations."""
        entries = sorted(self.facts.entries, key=lambda entry: not is_program(entry))
        first, borrowers_first = self.summaries, sorted(entries, key=self._may_borrow, reverse=True)
        self.exhausted = self._prove_all(borrowers_first, self._max_work // 4)
        if self.exhausted:
            self.summaries = Summaries(self.facts, first.d, inlines=True)
            self.exhausted = self._prove_all(self.exhausted, self._max_work * 3 // 4)
        unsettled = self._examine_all([entry for entry in entries if entry in self.states])
        if first.abridged or self.summaries.abridged:
            exact = Summaries(self.facts, first.d, self.summaries.inlines, exact=True)
            self._refuel(self._max_work)
            unsettled = [
                entry for entry in unsettled if not self._prove(entry, exact) or self._examine(entry)
            ]
        self._deepen(unsettled)
        stopped = dict(self.replays.stopped)
        for entry in entries:
            self._guess(entry)
        if not (self.replays.any_fault or self.facts.unknown or self.facts.gaps):
            self._follow_data([entry for entry in entries if entry in self.states])
        for entry in entries:
            self._guess_long_runs(entry)
        # A guess that cannot be run, such as a negative size, is not why an alarm stays open.
        self.replays.stopped = {
            entry: why for entry, why in stopped.items() if entry not in self.short_of_work
        }

    def _examine_all(self, entries: list[Op]) -> list[Op]:
        """Those with alarms left. Long runs come last, since a callee often shows the same fault at once."""
        postponed: list[tuple[Op, Witness]] = []
        self.replays.postponed = postponed if entries[1:] else None
        unsettled = [entry for entry in entries if self._examine(entry)]
        self.replays.postponed = None
        for entry, witness in postponed:
            if self._has_open_alarms(entry):
                self.replays.run_at_length(entry, witness)
        return list(filter(self._has_open_alarms, unsettled)) if postponed else unsettled

    def _follow_data(self, entries: list[Op]) -> None:
        """Prove again with counters, floats and private memory: first as they are, then with assumptions."""
        facts = copy.copy(self.facts)
        facts.follows_data = True
        for trusts in (False, True):
            entries = [e for e in entries if e not in self.short_of_work and self._has_open_alarms(e)]
            if not entries or self.replays.any_fault:
                return
            summaries = Summaries(facts, self.summaries.d, inlines=True, exact=True, trusts=trusts)
            self._refuel(self._max_work // 2)
            self._solver_calls = 0
            self._find_restored_globals(summaries)
            for entry in (entry for entry in entries if not self.replays.any_fault):
                if not self._prove(entry, summaries):
                    self.short_of_work.add(entry)
                elif not self._examine(entry):
                    self.trusted |= (summaries.trusted or set()) | global_cells.assumptions(facts)

    def _find_restored_globals(self, summaries: Summaries) -> None:
        """Guess that each call leaves the globals as it found them, and drop each that a call may change."""
        facts, cells = summaries.facts, summaries.facts.private_memory.global_cells
        guessed = [
            cell for cell in dict.fromkeys(cells.values()) if cell.is_written and cell.initial is not None
        ]
        entries = [entry for entry in facts.entries if guessed and not is_program(entry)]
        users = [entry for entry in entries if not cells.keys().isdisjoint(facts.ops_reached_from([entry]))]
        try:
            while guessed != summaries.restored:
                summaries.restored = guessed
                for state in (run_entry(entry, summaries) for entry in users if guessed):
                    changes = {cell: global_cells.left_changed(state, cell) for cell in guessed}
                    guessed = [cell for cell, at in changes.items() if not at or not self._model(state, at)]
        except Exhausted:
            summaries.restored = []

    def _deepen(self, unsettled: list[Op]) -> None:
        """Follow more and more calls and iterations op by op, for the entries that still have alarms."""
        for depth in _DEPTHS:
            self._refuel(_WORK_PER_ROUND + _WORK_PER_OP_AND_ROUND * self.facts.size)
            unsettled = [e for e in unsettled if self._prove(e, self.summaries, depth) and self._examine(e)]

    def _refuel(self, work: int) -> None:
        self.summaries.d.fuel = _WORK_AFTER_A_FAULT if self.replays.any_fault else work

    def remaining(self) -> dict[Alarm, Op]:
        """The alarms that were not refuted, each with an entry that raises it."""
        visits: Counter[AlarmGroup] = Counter()
        found: dict[Alarm, Op] = {}
        for entry, state in self.states.items():
            for _, item in state.heap.alarms:
                for alarm in unpack(item, visits):
                    found.setdefault(alarm, entry)
        return found

    def _prove_all(self, entries: list[Op], work: int) -> list[Op]:
        """Prove the entries and return those that ran out of work. Later ones still get a small share."""
        d, failed = self.summaries.d, list[Op]()
        d.fuel = work + _WORK_PER_OP * self.facts.size
        for entry in entries:
            if failed:
                d.fuel = work // (8 * len(failed)) + _WORK_PER_OP * len(self.facts.ops[entry])
            if not self._prove(entry, self.summaries):
                failed.append(entry)
            elif self._may_borrow(entry) and self._harms_no_caller(entry):
                self.summaries.borrowers.add(entry)
        return failed

    def _harms_no_caller(self, entry: Op) -> bool:
        """Whether a proof raises no alarm but for leaks that are pending, which it lists for all callers."""
        harmless = {LEAK}.intersection(self._ignored)
        visits: Counter[AlarmGroup] = Counter()
        items = (item for _, item in self.states[entry].heap.alarms)
        return all(alarm.kind in harmless for item in items for alarm in unpack(item, visits))

    def _may_borrow(self, entry: Op) -> bool:
        """Whether a long function's proof as an entry can serve its callers in place of a summary."""
        facts = self.facts
        return (
            entry in facts.first_call
            and len(facts.ops[entry]) > _LONG_FUNCTION
            and not any(v.type.is_buffer or v.type.integer_bits for v in facts.first_call[entry].results)
            and not (facts.frees_manually or facts.has_hidden_references)
        )

    def _prove(self, entry: Op, summaries: Summaries, depth: int = 0) -> bool:
        summaries.d.tidy()
        try:
            self.states[entry] = run_entry(entry, summaries, depth)
        except Exhausted:
            return False
        return True

    def _open_alarms(
        self, item: Alarm | AlarmGroup, visits: Counter[AlarmGroup], directly: bool = False
    ) -> list[Alarm]:
        """The alarms that no run has shown. Past a limit, a group shared by entries is listed less often."""
        shared = self._listed > _ALARMS_LISTED_IN_FULL
        alarms = list(unpack(item, self._visits if shared else visits, _TRIES_PER_ALARM))
        self._listed += len(alarms)
        return [a for a in alarms if a.kind not in self._ignored and not self.replays.has_shown(a, directly)]

    def _examine(self, entry: Op) -> bool:
        """Replay or refute each alarm. True if some are left."""
        state, replays = self.states[entry], self.replays
        tries: Counter[Alarm] = Counter()
        visits: Counter[AlarmGroup] = Counter()
        models: dict[int, Model | bool] = {}
        for where, item in state.heap.alarms:
            if where in models or replays.steps <= 0:
                continue
            alarms = self._open_alarms(item, visits, directly=True)
            if any(tries[alarm] < _TRIES_PER_ALARM for alarm in alarms):
                model = models[where] = self._model(state, where)
                if isinstance(model, Model):
                    tries.update(alarms)
                    replays.attempt(entry, witness_of(entry, state, model, replays.keys))
        state.heap.alarms = [
            (where, item) for where, item in state.heap.alarms if models.get(where) is not False
        ]
        return self._has_open_alarms(entry)

    def _has_open_alarms(self, entry: Op) -> bool:
        visits: Counter[AlarmGroup] = Counter()
        state = self.states.get(entry)
        return state is None or any(self._open_alarms(item, visits) for _, item in state.heap.alarms)

    def _model(self, state: AbstractState, where: int) -> Model | bool:
        """Inputs for which a condition holds, False if there are none, or True if that is not known."""
        model = search(state.integers, where)
        if model or self.replays.any_fault or self._solver_calls >= _MOST_SOLVER_CALLS:
            return model or True
        from memlab.checker.symbolic.solver import solve

        self._solver_calls += 1
        return solve(state.integers, where)

    def _guess(self, entry: Op) -> None:
        """Replay guessed inputs while alarms remain. The budget shrinks once a fault has been found."""
        replays = self.replays
        for witness in guesses(entry, self.facts, replays.keys):
            if self._guessed > _STEPS_GUESSED_AFTER_A_FAULT * (1 if replays.any_fault else 100):
                return
            if not self._has_open_alarms(entry):
                return
            before = replays.steps
            replays.attempt(entry, witness, briefly=True)
            self._guessed += before - replays.steps

    def _guess_long_runs(self, entry: Op) -> None:
        if not self.replays.any_fault and self._has_open_alarms(entry):
            for witness in long_guesses(entry, self.facts, self.replays.keys):
                if not self.replays.any_fault:
                    self.replays.attempt(entry, witness)
