"""The values and paths in which no input has a say."""

from __future__ import annotations

from memlab.checker.bounds.intervals import Intervals
from memlab.checker.structure.branch_operands import counting
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.ir import INDEX, Op, Type, Value
from memlab.semantics import GLOBAL, Role


class InputIndependence:
    def __init__(self, facts: ModuleFacts, intervals: Intervals) -> None:
        self._facts = facts
        self._intervals = intervals
        self._effects = facts.contracts.effects
        self._entries = set(facts.entries)
        self._known: dict[Value, bool] = {}

    def has_independent_path(self, op: Op) -> bool:
        """Whether no input has a say in the way from the start of its function to an op."""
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
        form = self._effects(op).contract.access
        stored = op.operands[form.value] if form and form.value is not None else None
        is_index = (INDEX,) if self._effects(op).touches_buffers else None
        deciding = [
            v
            for v in op.operands
            if v is not stored and (v.type.is_buffer or not is_index or v.type is INDEX)
        ]
        return all(map(self._is_independent, deciding))

    def _is_independent(self, value: Value) -> bool:
        """Whether no input has a say in an integer, or in a buffer's sizes and place."""
        if value not in self._known:
            self._known[value] = True  # what goes round a loop brings nothing new
            sources = self._sources(value)
            self._known[value] = sources is not None and all(map(self._is_independent, sources))
        return self._known[value]

    def _sources(self, value: Value) -> list[Value] | None:
        owner = value.op or value.block.region.op
        effects = self._effects(owner)
        if owner in self._facts.ops and value.block.is_entry:
            if owner not in self._entries:
                return [call.operands[value.index] for call in self._intervals.calls[owner]]
            return [] if _is_static(value.type) else None
        if value.op and (effects.role is Role.CALL or owner.regions or not effects.declared):
            return [] if _is_static(value.type) else None
        if not value.op:
            count = counting(owner)
            if count and count.variable is value:
                return owner.operands[: len(owner.operands) - len(owner.results)]
            if owner.name in ("scf.parallel", "scf.forall", "affine.parallel") and value.type is INDEX:
                return [v for v in owner.operands if v.type is INDEX]
            return [] if _is_static(value.type) else None
        if effects.fresh and effects.allocator == GLOBAL:
            return [] if _is_static(value.type) else None
        if (effects.reads and not effects.fresh and not effects.views) or not (
            owner.operands or effects.fresh or effects.role is Role.CONSTANT
        ):
            return None
        return (
            None
            if any(not v.type.is_buffer and not v.type.integer_bits for v in owner.operands)
            else owner.operands
        )


def _is_static(type_: Type) -> bool:
    if not type_.is_memref or type_.shaped.element_count is None:
        return False
    strides, offset = type_.shaped.strided or ((), None)
    return offset is not None and None not in strides
