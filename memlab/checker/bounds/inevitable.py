"""Finds the failures of bounds and assertions that happen for all inputs. Their absence is not proved."""

from __future__ import annotations

from functools import cached_property

from memlab.checker.bounds.input_independence import InputIndependence
from memlab.checker.bounds.intervals import Intervals
from memlab.checker.proof.entries import is_program
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.interpreter import Fault
from memlab.interpreter.records.faults import ASSERTION
from memlab.ir import INDEX, Op, Type
from memlab.ir.graphs import components, reachable
from memlab.semantics import Effects, Role
from memlab.semantics.dialects import definition_of
from memlab.semantics.geometry import View

# How much there is to suspect: nothing, something that a run may show, or indices that look too large.
CLEAR, UNSURE, LIKELY = range(3)
_PROBE_STEPS = (0, 30_000, 1_000_000)


class Bounds:
    def __init__(self, facts: ModuleFacts) -> None:
        self._facts = facts
        self._effects = facts.contracts.effects
        self._intervals = Intervals(facts)
        self._independence = InputIndependence(facts, self._intervals)
        self._suspicion: dict[bool, dict[Op, int]] = {False: {}, True: {}}

    def steps_to_probe(self, entry: Op) -> int:
        """The number of steps to run this entry for, in search of such a failure."""
        has_inputs = self._has_inputs(entry)
        known, callees = self._suspicion[has_inputs], self._facts.callees
        for group in components([entry], lambda function: [f for f in callees[function] if f not in known]):
            own = [self._suspect(op, has_inputs) for function in group for op in self._facts.ops[function]]
            inner = [known.get(callee, CLEAR) for function in group for callee in callees[function]]
            known.update(dict.fromkeys(group, max(own + inner, default=CLEAR)))
        return _PROBE_STEPS[known[entry]]

    def is_inevitable(self, fault: Fault, entry: Op, has_assumptions: bool) -> bool:
        """Whether a fault that a run has shown has nothing to do with the choice of inputs."""
        places = (fault.op, *fault.call_stack)
        # A run makes up the ids and sizes of a kernel's threads.
        is_on_device = any(outer.dialect == "gpu" for op in places for outer in op.ancestors())
        if not (has_assumptions or is_on_device or self._has_inputs(entry)):
            return True
        if fault.kind == ASSERTION:
            is_certain = all(op.block.is_entry and op.parent in self._facts.ops for op in places)
        else:
            is_certain = all(
                map(self._independence.has_independent_path, places)
            ) and not self._widens_foreign_memory(fault)
        return is_certain and self._independence.has_independent_operands(fault.op)

    def _widens_foreign_memory(self, fault: Fault) -> bool:
        """A buffer that comes from elsewhere may have more memory behind it than its type shows."""
        source = fault.allocation_op
        is_foreign = source is not None and self._effects(source).role in (Role.FUNCTION, Role.CALL)
        views = (definition_of(link.op).view for link in fault.chain)
        return is_foreign and any(view and view.may_widen for view in views)

    def _has_inputs(self, entry: Op) -> bool:
        """Whether an entry has arguments, or may read a global that other code defines or changes."""
        if entry.regions[0].blocks[0].args:
            return True
        return any(
            entry in users and (not is_set or not (is_constant or is_program(entry)))
            for (is_constant, is_set), users in self._global_users.items()
        )

    @cached_property
    def _global_users(self) -> dict[tuple[bool, bool], set[Op]]:
        """The functions that may reach a global, by whether it is constant and has its contents given."""
        facts = self._facts
        users: dict[tuple[bool, bool], list[Op]] = {}
        callers: dict[Op, list[Op]] = {}
        for function, ops in facts.ops.items():
            for callee in facts.callees[function]:
                callers.setdefault(callee, []).append(function)
            for op in (op for op in ops if self._effects(op).role is Role.GLOBAL):
                if found := facts.symbols.lookup(op, op.attr("name") or ""):
                    kind = (found.attr("constant") is not None, "initial_value = " in found.properties)
                    users.setdefault(kind, []).append(function)
        return {kind: set(reachable(direct, lambda f: callers.get(f, ()))) for kind, direct in users.items()}

    def _suspect(self, op: Op, has_inputs: bool) -> int:
        effects = self._effects(op)
        if effects.role is Role.ASSERT:
            level = UNSURE
        elif not effects.touches_buffers or effects.role is Role.CALL:
            return CLEAR
        elif effects.contract.access:
            level = self._access(op, effects)
        elif op.name == "linalg.fill":
            return CLEAR
        elif effects.views:
            level = CLEAR if self._stays_within(op, op.operands[effects.views[0][1]].type) else UNSURE
        else:
            used = (op.operands[position].type for position in (*effects.reads, *effects.writes))
            level = (
                UNSURE
                if any(not type_.is_shaped or type_.shaped.element_count is None for type_ in used)
                else CLEAR
            )
        return (
            level if level and (not has_inputs or self._independence.has_independent_operands(op)) else CLEAR
        )

    def _stays_within(self, op: Op, source: Type) -> bool:
        view = definition_of(op).view or View()
        return not op.results[0].type.is_memref or view.stays_within(op, source, self._intervals.of)

    def _access(self, op: Op, effects: Effects) -> int:
        form = effects.contract.access
        assert form
        shape = self._intervals.shape(op.operands[form.buffer])
        indices = [value for value in op.operands[form.buffer + 1 :] if value.type is INDEX]
        text = form.map and op.attr(form.map)
        intervals = (
            self._intervals.mapped(text, indices)
            if text
            else [self._intervals.of(index) for index in indices]
        )
        moved = (op.operands[form.value] if form.value is not None else op.results[0]).type
        lanes = moved.shaped.shape or () if moved.is_vector else ()
        level = CLEAR
        for interval, size, width in zip(intervals, shape, [1] * (len(shape) - len(lanes)) + list(lanes)):
            if interval is None or size is None:
                level = max(level, UNSURE)
            elif interval[0] <= interval[1] and (interval[0] < 0 or interval[1] + (width or 1) > size):
                level = max(level, UNSURE if lanes else LIKELY)
        return level
