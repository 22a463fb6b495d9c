"""What decides each branch and loop, written as ordinary ops that only the checker sees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.ir import I1, INDEX, Op, Type, Value
from memlab.semantics import PARENT, RegionFlow
from memlab.semantics.definition import AffineBound, Size
from memlab.semantics.dialects import choice_of, loop_of
from memlab.semantics.predicates import Predicate

# The name of the op that tells whether its operands are in the integer set `map`.
IN_SET = "affine.contains"


def _helper(name: str, operands: Sequence[Value], properties: str, result: Type) -> Op:
    op = Op(name, list(operands), properties)
    op.add_result(result)
    return op


class CountedLoop(NamedTuple):
    """A loop whose induction variable goes from `first` to `limit`. `setup` computes its bounds.

    `enter` and `repeat` give the ops to run, whether to run the body, and the induction variable if so.
    """

    setup: list[Op]
    variable: Value
    first: Value
    limit: Value
    step: Value
    predicate: Predicate

    def enter(self) -> tuple[list[Op], Value, list[Value]]:
        return self._test(self.setup, self.first)

    def repeat(self) -> tuple[list[Op], Value, list[Value]]:
        advance = _helper("arith.addi", [self.variable, self.step], "", self.variable.type)
        return self._test([advance], advance.results[0])

    def _test(self, ops: list[Op], position: Value) -> tuple[list[Op], Value, list[Value]]:
        test = _helper("arith.cmpi", [position, self.limit], self.predicate.properties, I1)
        return [*ops, test], test.results[0], [position]


def counted_loop(op: Op) -> CountedLoop | None:
    """The bounds of a sequential counted loop as values, or None for any other op."""
    loop = loop_of(op)
    if loop is None or loop.is_parallel:
        return None
    setup: list[Op] = []

    def value_of(bound: Size | AffineBound, reduction: str = "") -> Value:
        if isinstance(bound, Value):
            return bound
        if isinstance(bound, int):
            setup.append(_helper("arith.constant", [], f"value = {bound} : index", INDEX))
        else:
            setup.append(_helper(reduction, bound.operands, f"map = {bound.map}", INDEX))
        return setup[-1].results[0]

    lower, upper, step = loop.axes[0]
    bounds = value_of(lower, "affine.max"), value_of(upper, "affine.min"), value_of(step)
    predicate = Predicate.ULT if loop.is_unsigned else Predicate.SLT
    return CountedLoop(setup, op.regions[0].blocks[0].args[0], *bounds, predicate)


def region_selector(
    end: Op, flow: RegionFlow, source: int
) -> tuple[list[Op], Value | None, Sequence[int] | None]:
    """The ops to run, the selector and its cases, where control leaves `source` by the op `end`."""
    choice = choice_of(end)
    if choice is None or flow.kind != ("choice" if source == PARENT else "while"):
        return [], None, None
    if choice.affine_set:
        test = _helper(IN_SET, choice.operands, f"map = {choice.affine_set}", I1)
        return [test], test.results[0], None
    return [], choice.operands[0], choice.cases


def branch_selector(op: Op) -> tuple[Value | None, Sequence[int] | None]:
    """The selector and cases of a branch, told from its form so that users' own branch ops have them too."""
    if len(op.successors) > 1 and op.operands:
        if op.attr("case_values"):
            return op.operands[0], op.integers("case_values")
        if len(op.successors) == 2 and op.operands[0].type is I1:
            return op.operands[0], None
    return None, None
