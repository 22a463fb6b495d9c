"""Finds the failures of bounds and assertions that happen for all inputs. Their absence is not proved."""

from __future__ import annotations

from functools import cached_property
from itertools import zip_longest

from memlab.checker.bounds.input_independence import InputIndependence
from memlab.checker.bounds.intervals import Interval, Intervals
from memlab.checker.proof.entries import is_program
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.interpreter import Fault
from memlab.interpreter.records.faults import ASSERTION
from memlab.ir import INDEX, Op, Type, attributes
from memlab.ir.graphs import components
from memlab.semantics import Effects, Role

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
        return is_foreign and any(link.op.name == "memref.reinterpret_cast" for link in fault.chain)

    def _has_inputs(self, entry: Op) -> bool:
        """Whether an entry has arguments, or may read a global that other code defines or changes."""
        if entry.regions[0].blocks[0].args:
            return True
        return any(
            not is_set or not (is_constant or is_program(entry)) for is_constant, is_set in self._globals
        )

    @cached_property
    def _globals(self) -> set[tuple[bool, bool]]:
        """For each global that is used: whether it is constant, and whether the module gives its contents."""
        facts = self._facts
        uses = (op for ops in facts.ops.values() for op in ops if self._effects(op).role is Role.GLOBAL)
        defined = filter(None, {facts.symbols.lookup(op, op.attr("name") or "") for op in uses})
        return {(op.attr("constant") is not None, "initial_value = " in op.properties) for op in defined}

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
        view = op.results[0].type
        if op.name in ("memref.extract_strided_metadata", "memref.transpose") or not view.is_memref:
            return True
        if op.name == "memref.cast":
            return _forgets_only(source, view)
        if view.shaped.element_count is None:
            return len(op.operands) == 1
        if op.name == "memref.subview":
            if offsets := self._subview_ends(op):
                return all(
                    low >= 0 and high < (size or 0)
                    for (low, high), size in zip(offsets, source.shaped.shape or ())
                )
            return False
        strides, offset = view.shaped.strided or ((), None)
        shift = self._intervals.of(op.operands[1]) if op.name == "memref.view" else (0, 0)
        if offset is None or None in strides or shift is None:
            return False
        reach = (
            1
            + offset
            + sum(((size or 0) - 1) * (stride or 0) for size, stride in zip(view.shaped.shape or (), strides))
        )
        room = source.shaped.total_bytes or 0
        return shift[0] >= 0 and shift[1] + reach * (view.shaped.element.bytes or 1) <= room

    def _subview_ends(self, op: Op) -> list[Interval] | None:
        """The lowest and highest index that a subview of static sizes and strides takes on each axis."""
        dynamic, ends = iter(op.segments()[1]), []
        for offset, size, stride in zip(
            *map(op.integers, ("static_offsets", "static_sizes", "static_strides"))
        ):
            interval = self._intervals.of(next(dynamic)) if offset == attributes.DYNAMIC else (offset, offset)
            if interval is None or min(size, stride) < 0:
                return None
            ends.append((interval[0], interval[1] + (size - 1) * stride))
        return ends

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


def _forgets_only(source: Type, cast: Type) -> bool:
    """Whether a cast claims no size, stride or offset that its source's type leaves open."""

    def geometry(type_: Type) -> list[int | None]:
        strides, offset = type_.shaped.strided or ((), None)
        return [offset, *(type_.shaped.shape or ()), *strides]

    return all(claim in (None, known) for claim, known in zip_longest(geometry(cast), geometry(source)))
