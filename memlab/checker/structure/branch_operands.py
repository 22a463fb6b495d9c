"""What decides each branch and loop, spelled as ordinary ops that exist for the checker alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.ir import I1, INDEX, Op, Type, Value
from memlab.semantics import PARENT, RegionFlow

# The name of the op that tells whether its operands are in the integer set `map`.
IN_SET = "affine.contains"
_SIGNED_LESS, _UNSIGNED_LESS = "predicate = 2 : i64", "predicate = 6 : i64"


def _helper(name: str, operands: list[Value], properties: str, result: Type) -> Op:
    op = Op(name, operands, properties)
    op.add_result(result)
    return op


class Counting(NamedTuple):
    """A loop whose induction variable goes from `first` to `limit`. `setup` computes its bounds.

    `enter` and `repeat` give the ops to run, whether to run the body, and the induction variable if so.
    """

    setup: list[Op]
    variable: Value
    first: Value
    limit: Value
    step: Value
    predicate: str

    def enter(self) -> tuple[list[Op], Value, list[Value]]:
        return self._test(self.setup, self.first)

    def repeat(self) -> tuple[list[Op], Value, list[Value]]:
        advance = _helper("arith.addi", [self.variable, self.step], "", self.variable.type)
        return self._test([advance], advance.results[0])

    def _test(self, ops: list[Op], position: Value) -> tuple[list[Op], Value, list[Value]]:
        test = _helper("arith.cmpi", [position, self.limit], self.predicate, I1)
        return [*ops, test], test.results[0], [position]


def counting(op: Op) -> Counting | None:
    if op.name == "scf.for":
        predicate = _SIGNED_LESS if op.attr("unsignedCmp") is None else _UNSIGNED_LESS
        first, limit, step = op.operands[:3]
        return Counting([], op.regions[0].blocks[0].args[0], first, limit, step, predicate)
    if op.name == "affine.for":
        lower, upper, _ = op.segments()
        setup = [
            _helper("affine.max", lower, f"map = {op.attr('lowerBoundMap')}", INDEX),
            _helper("affine.min", upper, f"map = {op.attr('upperBoundMap')}", INDEX),
            _helper("arith.constant", [], f"value = {op.attr('step')}", INDEX),
        ]
        first, limit, step = (helper.results[0] for helper in setup)
        return Counting(setup, op.regions[0].blocks[0].args[0], first, limit, step, _SIGNED_LESS)
    return None


def region_selector(
    op: Op, end: Op, flow: RegionFlow, source: int
) -> tuple[list[Op], Value | None, Sequence[int] | None]:
    """The ops to run, the selector and its cases, where control leaves `source` by the op `end`."""
    if source == PARENT and op.name == "scf.index_switch":
        return [], op.operands[0], op.integers("cases")
    if source == PARENT and op.name == "affine.if":
        test = _helper(IN_SET, op.operands, f"map = {op.attr('condition')}", I1)
        return [test], test.results[0], None
    decides = end.name in ("scf.if", "scf.condition") and flow.kind == (
        "choice" if source == PARENT else "while"
    )
    return [], end.operands[0] if decides else None, None


def branch_selector(op: Op) -> tuple[Value | None, Sequence[int] | None]:
    if len(op.successors) > 1 and op.operands:
        if op.attr("case_values"):
            return op.operands[0], op.integers("case_values")
        if len(op.successors) == 2 and op.operands[0].type is I1:
            return op.operands[0], None
    return None, None
