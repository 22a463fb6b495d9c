"""Compares floats as integers in the same order. The least integer stands for a NaN."""

from __future__ import annotations

import math
import re
import struct

from memlab.checker.domain.state import AbstractState
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.ir import Op, Value
from memlab.semantics import Role
from memlab.semantics.dialects import predicate_of

_NAN = -(1 << 63)
# The formats of `struct`, and the magnitude below which a constant fits.
_FORMATS = {32: ("f", 1e38), 64: ("d", math.inf)}
_DECIMAL = re.compile(r"-?\d+\.\d*(?:[eE][+-]?\d+)?(?= :)")


def compare(state: AbstractState, op: Op) -> int | None:
    """None for a test with fast-math flags, which may be answered as if there were no NaN."""
    d, apply, predicate = state.d, state.integers.apply, predicate_of(op)
    if predicate is None or "none" not in (op.attr("fastmath") or "none"):
        return None
    a, b = (_rank(state, value) for value in op.operands)
    ordered = predicate if predicate.reading == "ordered" else predicate.negated
    relation = ordered.relation
    if relation in ("never", "always"):
        holds = TRUE if relation == "always" else FALSE
    else:
        a, b = (b, a) if relation in (">", "<=") else (a, b)
        holds = apply("eq" if relation in ("==", "!=") else "slt", 64, a, b)
        holds = holds if relation in ("==", "<", ">") else d.negate(holds)
    holds = d.both(holds, d.negate(d.any([apply("eq", 64, side, d.leaf(_NAN)) for side in (a, b)])))
    return holds if ordered is predicate else d.negate(holds)


def _rank(state: AbstractState, value: Value) -> int:
    is_constant = value.op and state.effects(value.op).role is Role.CONSTANT
    if value.op and is_constant and (match := _DECIMAL.match(value.op.attr("value") or "")):
        number = float(match[0])
        if number == 0:
            return state.d.leaf(0)
        code, limit = _FORMATS.get(value.type.bits or 0, ("", 0))
        if abs(number) < limit and value.type.bytes == struct.calcsize(code):
            (rounded,) = struct.unpack(code, struct.pack(code, abs(number)))
            magnitude = int.from_bytes(struct.pack(">d", rounded), "big")
            return state.d.leaf(magnitude if number > 0 else -magnitude)
    return state.frame.values[value]
