"""Bounds and assertions are not proved. This finds the ones worth a run: those that no input can mend."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from memlab.checker.components import components
from memlab.checker.selectors import counting
from memlab.checker.survey import Survey, integer_bits
from memlab.contracts import GLOBAL, Effects, Role
from memlab.interpreter import Fault
from memlab.interpreter.faults import ASSERTION
from memlab.ir import INDEX, Op, Type, Value, attributes
from memlab.ir.affine import affine_map, linear_form

Span = tuple[int, int]
_CORNERS: dict[str, Callable[[int, int], int]] = {
    "arith.addi": int.__add__,
    "arith.subi": int.__sub__,
    "arith.muli": int.__mul__,
}
# How much there is to suspect: nothing, something that a run may show, or indices that look too large.
CLEAR, UNSURE, LIKELY = range(3)


class Bounds:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._effects = survey.contracts.effects
        self._entries = set(survey.entries)
        self._spans: dict[Value, Span | None] = {}
        self._fixed: dict[Value, bool] = {}
        self._suspicion: dict[bool, dict[Op, int]] = {False: {}, True: {}}

    def suspicion(self, entry: Op) -> int:
        has_inputs = bool(entry.regions[0].blocks[0].args)
        known, callees = self._suspicion[has_inputs], self._survey.callees
        for group in components([entry], lambda function: [f for f in callees[function] if f not in known]):
            own = [self._suspect(op, has_inputs) for function in group for op in self._survey.ops[function]]
            inner = [known.get(callee, CLEAR) for function in group for callee in callees[function]]
            known.update(dict.fromkeys(group, max(own + inner, default=CLEAR)))
        return known[entry]

    def is_inevitable(self, fault: Fault, has_inputs: bool) -> bool:
        """Whether a fault that a run has shown has nothing to do with the choice of inputs."""
        if not has_inputs:
            return True
        guarded = any(
            not op.block.is_entry or op.parent not in self._survey.ops for op in (fault.op, *fault.call_stack)
        )
        return self._has_fixed_operands(fault.op) and not (fault.kind == ASSERTION and guarded)

    def _suspect(self, op: Op, has_inputs: bool) -> int:
        effects = self._effects(op)
        if effects.role is Role.ASSERT:
            level = UNSURE
        elif not effects.touches_buffers or effects.role is Role.CALL:
            return CLEAR
        elif effects.contract.access:
            level = self._access(op, effects)
        elif effects.views:
            level = CLEAR if self._stays_within(op, op.operands[effects.views[0][1]].type) else UNSURE
        else:
            used = (op.operands[position].type for position in (*effects.reads, *effects.writes))
            level = UNSURE if any(type_.shaped.element_count is None for type_ in used) else CLEAR
        return level if level and (not has_inputs or self._has_fixed_operands(op)) else CLEAR

    def _stays_within(self, op: Op, source: Type) -> bool:
        view = op.results[0].type
        if op.name in ("memref.extract_strided_metadata", "memref.transpose") or not view.is_buffer:
            return True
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
        shift = self._span(op.operands[1]) if op.name == "memref.view" else (0, 0)
        if offset is None or None in strides or shift is None:
            return False
        reach = (
            1
            + offset
            + sum(((size or 0) - 1) * (stride or 0) for size, stride in zip(view.shaped.shape or (), strides))
        )
        room = source.shaped.total_bytes or 0
        return shift[0] >= 0 and shift[1] + reach * (view.shaped.element.bytes or 1) <= room

    def _subview_ends(self, op: Op) -> list[Span] | None:
        """The lowest and highest index that a subview of static sizes and strides takes on each axis."""
        dynamic, ends = iter(op.segments()[1]), []
        for offset, size, stride in zip(
            *map(op.integers, ("static_offsets", "static_sizes", "static_strides"))
        ):
            span = self._span(next(dynamic)) if offset == attributes.DYNAMIC else (offset, offset)
            if span is None or min(size, stride) < 0:
                return None
            ends.append((span[0], span[1] + (size - 1) * stride))
        return ends

    def _access(self, op: Op, effects: Effects) -> int:
        form = effects.contract.access
        assert form
        shape = op.operands[form.buffer].type.shaped.shape or ()
        indices = [value for value in op.operands[form.buffer + 1 :] if value.type is INDEX]
        text = form.map and op.attr(form.map)
        spans = self._mapped(text, indices) if text else [self._span(index) for index in indices]
        moved = (op.operands[form.value] if form.value is not None else op.results[0]).type
        lanes = moved.shaped.shape or () if moved.text.startswith("vector<") else ()
        level = CLEAR
        for span, size, width in zip(spans, shape, [1] * (len(shape) - len(lanes)) + list(lanes)):
            if span is None or size is None:
                level = max(level, UNSURE)
            elif span[0] <= span[1] and (span[0] < 0 or span[1] + (width or 1) > size):
                level = max(level, UNSURE if lanes else LIKELY)
        return level

    def _mapped(self, text: str, operands: Sequence[Value]) -> list[Span | None]:
        spans = [self._span(value) for value in operands]

        def span_of(form: list[int] | None) -> Span | None:
            if form is None or any(factor and not span for factor, span in zip(form, spans)):
                return None
            terms = [sorted(factor * end for end in span) for factor, span in zip(form, spans) if span]
            return form[-1] + sum(low for low, _ in terms), form[-1] + sum(high for _, high in terms)

        return [span_of(linear_form(result, len(operands))) for result in affine_map(text).results]

    def _span(self, value: Value) -> Span | None:
        """The least and the greatest that an index can be, where constants and loop bounds tell."""
        if value not in self._spans:
            self._spans[value] = None
            self._spans[value] = self._result_span(value.op) if value.op else self._counter_span(value)
        return self._spans[value]

    def _result_span(self, op: Op) -> Span | None:
        if self._effects(op).role is Role.CONSTANT:
            return (number := attributes.integer(op.attr("value") or "0")), number
        if op.name in ("affine.apply", "affine.min", "affine.max"):
            spans = self._mapped(op.attr("map") or "", op.operands)
            pick = max if op.name == "affine.max" else min
            known = [span for span in spans if span]
            return (
                (pick(s[0] for s in known), pick(s[1] for s in known)) if len(known) == len(spans) else None
            )
        if op.name in _CORNERS and (a := self._span(op.operands[0])) and (b := self._span(op.operands[1])):
            corners = [_CORNERS[op.name](x, y) for x in a for y in b]
            return min(corners), max(corners)
        return None

    def _counter_span(self, value: Value) -> Span | None:
        count = counting(value.block.region.op)
        if count is None or count.variable is not value:
            return None
        first, limit, step = map(self._span, (count.first, count.limit, count.step))
        if not (first and limit and step) or step[0] < 1:
            return None
        stride = step[0] if first[0] == first[1] and step[0] == step[1] else 1
        return first[0], first[0] + (math.ceil((limit[1] - first[0]) / stride) - 1) * stride

    def _has_fixed_operands(self, op: Op) -> bool:
        form = self._effects(op).contract.access
        stored = op.operands[form.value] if form and form.value is not None else None
        is_index = (INDEX,) if self._effects(op).touches_buffers else None
        deciding = [
            v
            for v in op.operands
            if v is not stored and (v.type.is_buffer or not is_index or v.type is INDEX)
        ]
        return all(map(self._is_fixed, deciding))

    def _is_fixed(self, value: Value) -> bool:
        """Whether no input has a say in an integer, or in a buffer's sizes and place."""
        if value not in self._fixed:
            self._fixed[value] = True  # what goes round a loop brings nothing new
            sources = self._sources(value)
            self._fixed[value] = sources is not None and all(map(self._is_fixed, sources))
        return self._fixed[value]

    def _sources(self, value: Value) -> list[Value] | None:
        owner = value.op or value.block.region.op
        effects = self._effects(owner)
        if owner in self._survey.ops and value.block.is_entry:
            if owner not in self._entries:
                return [call.operands[value.index] for call in self._calls[owner]]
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
            if any(not v.type.is_buffer and not integer_bits(v.type) for v in owner.operands)
            else owner.operands
        )

    @cached_property
    def _calls(self) -> dict[Op, list[Op]]:
        calls: dict[Op, list[Op]] = {}
        for call, callee in self._survey.callee.items():
            calls.setdefault(callee, []).append(call)
        return calls


def _is_static(type_: Type) -> bool:
    if not type_.is_buffer or type_.shaped.element_count is None:
        return False
    strides, offset = type_.shaped.strided or ((), None)
    return offset is not None and None not in strides
