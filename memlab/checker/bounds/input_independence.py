"""Finds the values and paths that are the same for all inputs."""

from __future__ import annotations

from memlab.checker.bounds.intervals import Intervals
from memlab.checker.structure.branch_operands import counted_loop
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.ir import INDEX, Op, Type, Value
from memlab.semantics import GLOBAL, Role
from memlab.semantics.dialects import loop_of


class InputIndependence:
    def __init__(self, facts: ModuleFacts, intervals: Intervals) -> None:
        self._facts = facts
        self._intervals = intervals
        self._effects = facts.contracts.effects
        self._entries = set(facts.entries)
        self._known: dict[Value, bool] = {}

    def has_independent_path(self, op: Op) -> bool:
        """Whether the branches from the start of its function to an op are independent of the inputs."""
        deciding: list[Value] = []
        while op not in self._facts.ops:
            region = op.block.region
            if not op.block.is_entry:
                deciding += (
                    block.ops[-1].operands[0] for block in region.blocks if len(block.successors) > 1
                )
            op = region.op
            flow = self._effects(op).contract.regions
            if flow and flow.kind in ("while", "graph"):
                return False
            carried = len(op.results) if flow and flow.kind == "loop" else 0
            deciding += (v for v in op.operands[: len(op.operands) - carried] if v.type.integer_bits)
        return all(map(self._is_independent, deciding))

    def has_independent_operands(self, op: Op) -> bool:
        """Whether an op's operands (of an access, its buffers and indices) are independent of the inputs."""
        form = self._effects(op).contract.access
        stored = op.operands[form.value] if form and form.value is not None else None
        deciding = [v for v in op.operands if v is not stored]
        if self._effects(op).touches_buffers:
            deciding = [v for v in deciding if v.type.is_buffer or v.type is INDEX]
        return all(map(self._is_independent, deciding))

    def _is_independent(self, value: Value) -> bool:
        """Whether an integer, or a buffer's sizes and offset, are independent of the inputs."""
        if value not in self._known:
            self._known[value] = True  # what goes round a loop brings nothing new
            sources = self._sources(value)
            self._known[value] = sources is not None and all(map(self._is_independent, sources))
        return self._known[value]

    def _sources(self, value: Value) -> list[Value] | None:
        """The values that this one is computed from, or None if an input may decide it."""
        sources = self._result_sources(value.op) if value.op else self._argument_sources(value)
        if sources is None:
            return [] if _is_static(value.type) else None
        return sources if not value.op or self._follows_operands(value.op) else None

    def _argument_sources(self, value: Value) -> list[Value] | None:
        owner = value.block.region.op
        if owner in self._facts.ops and value.block.is_entry:
            if owner in self._entries:
                return None
            return [call.operands[value.index] for call in self._intervals.calls[owner]]
        if (count := counted_loop(owner)) and count.variable is value:
            return owner.operands[: len(owner.operands) - len(owner.results)]
        if value.type is INDEX and (loop := loop_of(owner)) and loop.is_parallel:
            return [v for v in owner.operands if v.type is INDEX]
        return None

    def _result_sources(self, op: Op) -> list[Value] | None:
        effects = self._effects(op)
        is_global = effects.fresh and effects.allocator == GLOBAL
        is_opaque = effects.role is Role.CALL or op.regions or not effects.declared
        return None if is_global or is_opaque else op.operands

    def _follows_operands(self, op: Op) -> bool:
        """Whether an op's results follow from its integer and buffer operands, and not from memory."""
        effects = self._effects(op)
        loads = effects.reads and not effects.fresh and not effects.views
        is_determined = bool(op.operands or effects.fresh) or effects.role is Role.CONSTANT
        return (
            is_determined and not loads and all(v.type.is_buffer or v.type.integer_bits for v in op.operands)
        )


def _is_static(type_: Type) -> bool:
    if not type_.is_memref or type_.shaped.element_count is None:
        return False
    strides, offset = type_.shaped.strided or ((), None)
    return offset is not None and None not in strides
