"""Interval analysis of indices and sizes, from constants and loop bounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from memlab.checker.structure.branch_operands import counted_loop
from memlab.checker.structure.module_facts import ModuleFacts, host_allocation_sizes
from memlab.ir import Op, Value, attributes
from memlab.ir.affine import affine_map, linear_form
from memlab.semantics import Role

Interval = tuple[int, int]
_CORNERS: dict[str, Callable[[int, int], int]] = {
    "arith.addi": int.__add__,
    "arith.subi": int.__sub__,
    "arith.muli": int.__mul__,
}
Shape = Sequence[int | None]


class Intervals:
    def __init__(self, facts: ModuleFacts) -> None:
        self._facts = facts
        self._effects = facts.contracts.effects
        self._intervals: dict[Value, Interval | None] = {}
        self._shapes: dict[Value, Shape] = {}

    @cached_property
    def calls(self) -> dict[Op, list[Op]]:
        calls: dict[Op, list[Op]] = {}
        for call, callee in self._facts.callee.items():
            calls.setdefault(callee, []).append(call)
        return calls

    def mapped(self, text: str, operands: Sequence[Value]) -> list[Interval | None]:
        """The interval of each result of an affine map."""
        intervals = [self.of(value) for value in operands]

        def interval_of(form: list[int] | None) -> Interval | None:
            if form is None or any(factor and not interval for factor, interval in zip(form, intervals)):
                return None
            terms = [
                sorted(factor * end for end in interval)
                for factor, interval in zip(form, intervals)
                if interval
            ]
            return form[-1] + sum(low for low, _ in terms), form[-1] + sum(high for _, high in terms)

        return [interval_of(linear_form(result, len(operands))) for result in affine_map(text).results]

    def of(self, value: Value) -> Interval | None:
        """The least and the greatest that an index can be, where constants and loop bounds tell."""
        if value not in self._intervals:
            self._intervals[value] = None
            self._intervals[value] = (
                self._of_result(value.op) if value.op else self._of_induction_variable(value)
            )
        return self._intervals[value]

    def _of_result(self, op: Op) -> Interval | None:
        if self._effects(op).role is Role.CONSTANT:
            return (number := attributes.integer(op.attr("value") or "0")), number
        if op.name in ("affine.apply", "affine.min", "affine.max"):
            intervals = self.mapped(op.attr("map") or "", op.operands)
            pick = max if op.name == "affine.max" else min
            known = [interval for interval in intervals if interval]
            return (
                (pick(s[0] for s in known), pick(s[1] for s in known))
                if len(known) == len(intervals)
                else None
            )
        if op.name in _CORNERS and (a := self.of(op.operands[0])) and (b := self.of(op.operands[1])):
            corners = [_CORNERS[op.name](x, y) for x in a for y in b]
            return min(corners), max(corners)
        return None

    def _of_induction_variable(self, value: Value) -> Interval | None:
        count = counted_loop(value.block.region.op)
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
            self._shapes[buffer] = self._shape_from_source(buffer) or declared
        return self._shapes[buffer]

    def _shape_from_source(self, buffer: Value) -> Shape:
        op = buffer.op
        if op is None:
            function = buffer.block.region.op
            if not buffer.block.is_entry or function in self._facts.referenced:
                return ()
            passed = [self.shape(call.operands[buffer.index]) for call in self.calls.get(function, ())]
            return [None if None in sizes else min(size or 0 for size in sizes) for sizes in zip(*passed)]
        if op.name == "memref.cast":
            return self.shape(op.operands[0])
        sizes = host_allocation_sizes(op, self._effects(op)) or ()
        intervals = (self.of(size) if isinstance(size, Value) else (size, size) for size in sizes)
        return [interval and interval[0] for interval in intervals]
