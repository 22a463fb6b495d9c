"""Which elements nothing has set. They keep whatever bytes they have, and carry a mark beside them.

A mark is one byte: `SET`, or the number of the place that allocated the element. Of two marks, the lesser
stands for both. A number or vector with an unset part is of a subclass that has `marks`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from memlab.ir import Op, Value

SET = 255
NEVER_WRITTEN = 0  # only in memory, where it stands for the number of the allocation itself
UNNAMED = 254  # the number of all places past those that a byte can tell apart


class Origin(NamedTuple):
    """An op that allocates, and the name of what it allocates."""

    op: Op
    value: Value

    def __str__(self) -> str:
        return f"{self.value!r} ({self.op.name}, line {self.op.line})"


class Shadow:
    """The mark of each byte of an allocation. While `marks` is None, nothing has been written to it."""

    __slots__ = ("has_copies", "marks", "origin", "until_review")

    def __init__(self, origin: Origin, marks: Any = None, has_copies: bool = False) -> None:
        self.origin = origin
        self.marks = marks
        self.has_copies = has_copies  # whether unset data has been written to it
        self.until_review = 0  # the bytes to set before it is worth looking whether all are


class UnsetResult(NamedTuple):
    """`mask` has the result's shape, and is true for the elements that are unset."""

    position: int
    mask: Any
    origin: Origin | None

    @property
    def source(self) -> str:
        return f", from {self.origin}" if self.origin else ""

    def beyond(self, other: UnsetResult | None) -> int:
        """How many elements are unset here and set in another run's result."""
        if other is None:
            return int(self.mask.sum())
        return int((self.mask & ~other.mask).sum()) if other.mask.shape == self.mask.shape else 0

    def __str__(self) -> str:
        count, total = int(self.mask.sum()), self.mask.size
        what = f"has {count:,} of its {total:,} elements unset" if self.mask.ndim else "is unset"
        return f"result {self.position} {what}{self.source}"


class UnsetInteger(int):
    marks: int


class UnsetFloat(float):
    marks: int


class UnsetComplex(complex):
    marks: int


def marks_of(value: Any) -> Any:
    """None if all of the value is set."""
    return getattr(value, "marks", None)


def marked_number(number: Any, mark: int) -> Any:
    kind = (
        UnsetInteger if isinstance(number, int) else UnsetFloat if isinstance(number, float) else UnsetComplex
    )
    marked = kind(number)
    marked.marks = mark
    return marked
