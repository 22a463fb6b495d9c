"""The `scf` dialect: structured loops and conditionals."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.definition import (
    BODY,
    CHOICE,
    HAS_SCOPED_BODY,
    YIELD,
    Axis,
    Definition,
    Loop,
    Ops,
    by_cases,
    by_condition,
)
from memlab.semantics.geometry import mixed
from memlab.semantics.model import Contract, RegionFlow, Role


def _for(op: Op) -> Loop:
    return Loop([Axis(*op.operands[:3])], op.operands[3:], is_unsigned=op.attr("unsignedCmp") is not None)


def _parallel(op: Op) -> Loop:
    *bounds, initial = op.segments()
    return Loop(list(map(Axis, *bounds)), initial, is_parallel=True)


def _forall(op: Op) -> Loop:
    *dynamic, outputs = op.segments()
    static = map(op.integers, ("staticLowerBound", "staticUpperBound", "staticStep"))
    return Loop(list(map(Axis, *map(mixed, static, dynamic))), outputs, is_parallel=True)


OPS: Ops = {
    "if": Definition(CHOICE, choice=by_condition),
    "index_switch": Definition(CHOICE, choice=by_cases("cases")),
    "for": Definition(
        Contract(regions=RegionFlow("loop", "3:", leading_arguments=1, scopes_stack=True)), loop=_for
    ),
    "while": Contract(regions=RegionFlow("while", "all")),
    "execute_region": Contract(regions=RegionFlow("once")),
    "parallel": Definition(HAS_SCOPED_BODY, loop=_parallel),
    "forall": Definition(HAS_SCOPED_BODY, loop=_forall),
    "reduce forall.in_parallel": Contract(regions=BODY, role=Role.YIELD),
    "yield reduce.return": YIELD,
    "condition": Definition(Contract(role=Role.YIELD, forwards="1:"), choice=by_condition),
}
DIALECTS = {"scf": OPS}
