"""What constants and loop bounds tell about indices and sizes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from memlab.checker.structure.branch_operands import counting
from memlab.checker.structure.module_facts import Survey
from memlab.ir import Op, Value, attributes
from memlab.ir.affine import affine_map, linear_form
from memlab.semantics import Role

Span = tuple[int, int]
_CORNERS: dict[str, Callable[[int, int], int]] = {
    "arith.addi": int.__add__,
    "arith.subi": int.__sub__,
    "arith.muli": int.__mul__,
}
Shape = Sequence[int | None]


class Spans:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._effects = survey.contracts.effects
        self._spans: dict[Value, Span | None] = {}
        self._shapes: dict[Value, Shape] = {}

    @cached_property
    def calls(self) -> dict[Op, list[Op]]:
        calls: dict[Op, list[Op]] = {}
        for call, callee in self._survey.callee.items():
            calls.setdefault(callee, []).append(call)
        return calls

    def mapped(self, text: str, operands: Sequence[Value]) -> list[Span | None]:
        spans = [self.of(value) for value in operands]

        def span_of(form: list[int] | None) -> Span | None:
            if form is None or any(factor and not span for factor, span in zip(form, spans)):
                return None
            terms = [sorted(factor * end for end in span) for factor, span in zip(form, spans) if span]
            return form[-1] + sum(low for low, _ in terms), form[-1] + sum(high for _, high in terms)

        return [span_of(linear_form(result, len(operands))) for result in affine_map(text).results]

    def of(self, value: Value) -> Span | None:
        """The least and the greatest that an index can be, where constants and loop bounds tell."""
        if value not in self._spans:
            self._spans[value] = None
            self._spans[value] = self._result_span(value.op) if value.op else self._counter_span(value)
        return self._spans[value]

    def _result_span(self, op: Op) -> Span | None:
        if self._effects(op).role is Role.CONSTANT:
            return (number := attributes.integer(op.attr("value") or "0")), number
        if op.name in ("affine.apply", "affine.min", "affine.max"):
            spans = self.mapped(op.attr("map") or "", op.operands)
            pick = max if op.name == "affine.max" else min
            known = [span for span in spans if span]
            return (
                (pick(s[0] for s in known), pick(s[1] for s in known)) if len(known) == len(spans) else None
            )
        if op.name in _CORNERS and (a := self.of(op.operands[0])) and (b := self.of(op.operands[1])):
            corners = [_CORNERS[op.name](x, y) for x in a for y in b]
            return min(corners), max(corners)
        return None

    def _counter_span(self, value: Value) -> Span | None:
        count = counting(value.block.region.op)
        if count is None or count.variable is not value:
            return None
        first, limit, step = map(self.of, (count.first, count.limit, count.step))
        if not (first and limit and step) or step[0] < 1:
            return None
        stride = step[0] if first[0] == first[1] and step[0] == step[1] else 1
        return first[0], first[0] + (math.ceil((limit[1] - first[0]) / stride) - 1) * stride

    def shape(self, buffer: Value) -> Shape:
        """The least size of each axis, as far as this module makes and passes the buffer."""
        declared = buffer.type.shaped.shape or ()
        if None not in declared:
            return declared
        if buffer not in self._shapes:
            self._shapes[buffer] = declared
            self._shapes[buffer] = self._shape_from_source(buffer, declared) or declared
        return self._shapes[buffer]

    def _shape_from_source(self, buffer: Value, declared: Shape) -> Shape:
        op = buffer.op
        if op is None:
            function = buffer.block.region.op
            if not buffer.block.is_entry or function in self._survey.referenced:
                return ()
            passed = [self.shape(call.operands[buffer.index]) for call in self.calls.get(function, ())]
            return [None if None in sizes else min(size or 0 for size in sizes) for sizes in zip(*passed)]
        if op.name == "memref.cast":
            return self.shape(op.operands[0])
        if op.name in ("memref.alloc", "memref.alloca"):
            given = (span and span[0] for span in map(self.of, op.operands))
            return [next(given) if size is None else size for size in declared]
        return ()
