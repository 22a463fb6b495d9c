"""The predicates of `arith.cmpi`, `index.cmp` and `arith.cmpf`."""

from __future__ import annotations

from enum import Enum

_ORD, _UNO = "ordered", "unordered"
_NEGATED = {"==": "!=", "<": ">=", ">": "<=", "never": "always", _ORD: _UNO}
_NEGATED |= {b: a for a, b in _NEGATED.items()}
_SWAPPED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


class Predicate(Enum):
    """A `relation` and a `reading` of the operands. Given a NaN, ordered ones fail and unordered ones hold.

    The members are in the order of MLIR's numbers, first for integers and then for floats.
    """

    EQ, NE = ("bits", "=="), ("bits", "!=")
    SLT, SLE, SGT, SGE = ("signed", "<"), ("signed", "<="), ("signed", ">"), ("signed", ">=")
    ULT, ULE, UGT, UGE = ("unsigned", "<"), ("unsigned", "<="), ("unsigned", ">"), ("unsigned", ">=")
    F_FALSE, F_OEQ, F_OGT, F_OGE = (_ORD, "never"), (_ORD, "=="), (_ORD, ">"), (_ORD, ">=")
    F_OLT, F_OLE, F_ONE, F_ORD = (_ORD, "<"), (_ORD, "<="), (_ORD, "!="), (_ORD, "always")
    F_UEQ, F_UGT, F_UGE, F_ULT = (_UNO, "=="), (_UNO, ">"), (_UNO, ">="), (_UNO, "<")
    F_ULE, F_UNE, F_UNO, F_TRUE = (_UNO, "<="), (_UNO, "!="), (_UNO, "never"), (_UNO, "always")

    def __init__(self, *parts: str) -> None:
        self.reading, self.relation = parts
        self.is_float = self.reading in (_ORD, _UNO)

    @property
    def negated(self) -> Predicate:
        """The predicate that holds exactly when this one fails."""
        return _BY_PARTS[_NEGATED.get(self.reading, self.reading), _NEGATED[self.relation]]

    @property
    def swapped(self) -> Predicate:
        """The predicate that gives the same answer with the operands exchanged."""
        return _BY_PARTS[self.reading, _SWAPPED.get(self.relation, self.relation)]

    @property
    def properties(self) -> str:
        """The properties of an `arith.cmpi` or `arith.cmpf` that tests this."""
        return f"predicate = {(FLOAT_PREDICATES if self.is_float else INTEGER_PREDICATES).index(self)} : i64"


_BY_PARTS = {(predicate.reading, predicate.relation): predicate for predicate in Predicate}
INTEGER_PREDICATES = [predicate for predicate in Predicate if not predicate.is_float]
FLOAT_PREDICATES = [predicate for predicate in Predicate if predicate.is_float]
