"""Boolean formulas that passes reason with and fold before they become `i1` ops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from memlab.ir import Value

_CONSTANTS = {"value = true": True, "value = false": False}


class Flag:
    """Combine flags with `&`, `|` and `~`. Constants fold away, and `TRUE` and `FALSE` are the only ones."""

    __slots__ = ("_hash", "kind", "parts")

    def __init__(self, kind: str, *parts: Any) -> None:
        self.kind = kind
        self.parts = parts
        self._hash = hash((kind, parts))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            type(other) is Flag
            and self._hash == other._hash
            and (self.kind, self.parts) == (other.kind, other.parts)
        )

    def __invert__(self) -> Flag:
        if self is TRUE or self is FALSE:
            return FALSE if self is TRUE else TRUE
        return self.parts[0] if self.kind == "not" else Flag("not", self)

    def __and__(self, other: Flag) -> Flag:
        return self._combine("and", other, neutral=TRUE, absorbing=FALSE)

    def __or__(self, other: Flag) -> Flag:
        return self._combine("or", other, neutral=FALSE, absorbing=TRUE)

    def _combine(self, kind: str, other: Flag, neutral: Flag, absorbing: Flag) -> Flag:
        if self is neutral or self == other:
            return other
        if other is neutral:
            return self
        if self is absorbing or other is absorbing or ~self == other:
            return absorbing
        return Flag(kind, self, other)

    def __repr__(self) -> str:
        words = [
            f"({part})" if getattr(part, "kind", "") in ("and", "or") else str(part) for part in self.parts
        ]
        if self.kind == "not":
            return f"not {words[0]}"
        return f" {self.kind} ".join(words) or self.kind


class Pending(Flag):
    """A flag whose meaning is settled later, such as a block argument that has yet to be added."""

    __slots__ = ("meaning",)

    def __init__(self) -> None:
        self.kind, self.parts, self._hash = "pending", (), id(self)
        self.meaning: Flag | None = None

    def __repr__(self) -> str:
        return repr(self.meaning or "a run-time flag")


TRUE, FALSE = Flag("true"), Flag("false")


def flag_of(value: Value) -> Flag:
    """An `i1` value as a flag."""
    op = value.op
    constant = (
        _CONSTANTS.get(op.properties) if op and not op.operands and op.name.endswith(".constant") else None
    )
    return Flag("value", value) if constant is None else TRUE if constant else FALSE


def equal(a: Value, b: Value) -> Flag:
    return Flag("==", a, b)


def select(condition: Flag, if_true: Flag, if_false: Flag) -> Flag:
    return if_true if if_true == if_false else (condition & if_true) | (~condition & if_false)


def any_of(flags: Iterable[Flag]) -> Flag:
    """A balanced tree, so that its depth stays small."""
    terms = [flag for flag in flags if flag is not FALSE]
    while len(terms) > 1:
        terms = [a | b for a, b in zip(terms[::2], [*terms[1::2], FALSE])]
    return terms[0] if terms else FALSE


def settled(flag: Flag) -> Flag:
    """The flag with each pending one replaced by its meaning, and folded again."""
    if isinstance(flag, Pending):
        assert flag.meaning is not None, "a pending flag is settled before it is used"
        return settled(flag.meaning)
    if flag.kind == "not":
        return ~settled(flag.parts[0])
    if flag.kind in ("and", "or"):
        left, right = map(settled, flag.parts)
        return left & right if flag.kind == "and" else left | right
    return flag
