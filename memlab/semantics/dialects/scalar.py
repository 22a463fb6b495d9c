"""The dialects of arithmetic: `arith`, `math`, `complex`, `index` and `ub`."""

from __future__ import annotations

from typing import Any

from memlab.ir import Op, attributes
from memlab.semantics.definition import PURE, VIEW, Definition, Ops
from memlab.semantics.geometry import View
from memlab.semantics.model import GLOBAL, Contract, Role
from memlab.semantics.predicates import FLOAT_PREDICATES, INTEGER_PREDICATES, Predicate


def _select_indicator(op: Op, indicators: Any) -> Any:
    """The result holds a buffer exactly when the operand that was chosen does."""
    condition, if_true, if_false = op.operands
    return indicators.select(condition, indicators.of(if_true), indicators.of(if_false))


def _number(op: Op) -> int:
    return attributes.integer(op.attr("predicate") or "")


def _named_predicate(op: Op) -> Predicate:
    return Predicate[(op.attr("pred") or "").rstrip(">").replace("<", " ").split()[-1].upper()]


DIALECTS: dict[str, Ops] = {
    "arith": {
        "*": PURE,
        "constant": Contract(role=Role.CONSTANT, fresh=0, allocator=GLOBAL),
        "select": Contract(aliases={0: (1, 2)}, role=Role.SELECT, indicator=_select_indicator),
        "cmpi": Definition(predicate=lambda op: INTEGER_PREDICATES[_number(op)]),
        "cmpf": Definition(predicate=lambda op: FLOAT_PREDICATES[_number(op)]),
        "bitcast index_cast index_castui": Definition(VIEW, view=View()),
    },
    "math": {"*": PURE},
    "complex": {"*": PURE},
    "index": {
        "*": PURE,
        "constant bool.constant": Contract(role=Role.CONSTANT),
        "cmp": Definition(predicate=_named_predicate),
    },
    "ub": {
        "poison": Contract(fresh=0, allocator=GLOBAL),
        "unreachable": Definition(PURE, is_unreachable=True),
    },
}
