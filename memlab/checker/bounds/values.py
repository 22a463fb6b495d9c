"""What the prover knows of a value: a term for an integer, a formula for an `i1`, `Lanes` or a `Shape`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from memlab.checker.bounds.paths import NUMBER, OFFSET, SIZE, SLACK, STRIDE, Source
from memlab.checker.bounds.terms import (
    LARGEST_SIZE,
    Formula,
    Term,
    all_of,
    at_most,
    choice,
    product,
    signed_range,
    symbol,
)
from memlab.ir import Type, Value

# A vector of integers: gives the term or formula of the lane with these indices.
Lanes = Callable[[tuple[Term, ...]], Any]
# The integers in a buffer or tensor: gives the element with these indices, or some element for None.
Contents = Callable[[Sequence[Term] | None], Any]


class Shape(NamedTuple):
    """A memref or a tensor, whose elements all lie in its allocation.

    Bytes `start` up to `end`, counted from the aligned pointer, are known to lie there too. `origin` is the
    input, allocation or global whose memory it shares, if that is known.
    """

    sizes: Sequence[Term]
    strides: Sequence[Term] = ()
    offset: Term = 0
    start: Term = 0
    end: Term = 0
    origin: Value | None = None
    contents: Contents | None = None
    is_constant: bool = False

    @property
    def numbers(self) -> list[Term]:
        return [*self.sizes, *self.strides, self.offset, self.start, self.end]

    def with_numbers(self, numbers: Sequence[Term]) -> Shape:
        rank = len(self.sizes)
        return Shape(
            numbers[:rank],
            numbers[rank:-3],
            numbers[-3],
            numbers[-2],
            numbers[-1],
            is_constant=self.is_constant,
        )

    @property
    def has_elements(self) -> Formula:
        return all_of(at_most(1, size) for size in self.sizes)

    def position(self, indices: Sequence[Term]) -> Term:
        return sum((index * stride for index, stride in zip(indices, self.strides)), self.offset)

    def reach(self) -> tuple[Term, Term]:
        """The positions of the lowest and the highest element, if there is any."""
        first = last = self.offset
        for size, stride in zip(self.sizes, self.strides):
            if size != 1:
                ascends = at_most(0, stride)
                first += choice(ascends, 0, size - 1) * stride
                last += choice(ascends, size - 1, 0) * stride
        return first, last

    def holds(self, first: Term, last: Term, type_: Type) -> Formula:
        """Whether the elements at these positions lie in the allocation."""
        width = element_bytes(type_)
        return at_most(self.start, first * width) & at_most((last + 1) * width, self.end)


def element_bytes(type_: Type) -> int:
    return type_.element.bytes or 8


def holds_integers(type_: Type) -> bool:
    """Whether its elements are integers, or vectors of them."""
    return type_.element.element.is_integer


def may_overlap(type_: Type) -> bool:
    """Whether its layout may give two indices the same element."""
    shaped = type_.shaped
    if not shaped.layout:
        return False
    if not shaped.strided:
        return True
    span = 1
    for stride, size in sorted(
        zip(shaped.strided[0], shaped.shape or ()), key=lambda axis: abs(axis[0] or 0)
    ):
        if size != 1 and abs(stride or 0) < span:
            return True
        span += abs(stride or 0) * ((size or LARGEST_SIZE) - 1)
    return False


def dense_strides(sizes: Sequence[Term]) -> list[Term]:
    return [product(sizes[axis + 1 :]) for axis in range(len(sizes))]


def unknown_size(source: Source | None = None) -> Term:
    return symbol(0, LARGEST_SIZE, source, is_size=True)


def unknown_number(type_: Type, source: Source | None = None) -> Term | Formula:
    if type_.integer_bits == 1:
        return at_most(1, symbol(0, 1, source))
    return symbol(*signed_range(type_.integer_bits or 64), source)


def laid_out(type_: Type, sizes: Sequence[Term], given: Value | None = None) -> Shape:
    """A buffer or tensor of these sizes, with the layout of its type. `given` is the input that it is."""
    if not type_.is_memref:
        return Shape(sizes, origin=given)
    width = element_bytes(type_)
    if not type_.shaped.layout:
        return Shape(sizes, dense_strides(sizes), 0, 0, product(sizes) * width, given)

    def number(static: int | None, part: str, axis: int = 0) -> Term:
        source = Source(given, part, axis) if given else None
        return symbol(-LARGEST_SIZE, LARGEST_SIZE, source) if static is None else static

    strides, offset = type_.shaped.strided or ([None] * len(sizes), None)
    shape = Shape(sizes, [number(s, STRIDE, axis) for axis, s in enumerate(strides)], number(offset, OFFSET))
    first, last = shape.reach()
    end = choice(shape.has_elements, last + 1, first) if type_.shaped.strided else first
    return shape._replace(start=first * width, end=end * width, origin=given)


def unknown(type_: Type, given: Value | None = None) -> Any:
    """Any value of a type, or None if the prover has no use for it. `given` is the input that it is."""
    if type_.is_integer:
        return unknown_number(type_, Source(given, NUMBER) if given else None)
    if type_.is_vector:
        return lambda lane: unknown_number(type_.element)
    if not type_.is_shaped or (declared := type_.shaped.shape) is None:
        return None
    sizes = [
        unknown_size(Source(given, SIZE, axis) if given else None) if size is None else size
        for axis, size in enumerate(declared)
    ]
    shape = laid_out(type_, sizes, given)
    if given and type_.is_memref:
        return shape._replace(end=shape.end + symbol(0, LARGEST_SIZE, Source(given, SLACK)))
    return shape


def either(condition: Formula, a: Any, b: Any, pick: Callable[..., Term] = choice) -> Any:
    """The value that is `a` if a condition holds, and `b` if not. None stands for any value."""
    if a is b or a is None or b is None:
        return a if a is b else None
    if isinstance(a, Formula):
        return (condition & a) | (~condition & b)
    if callable(a):
        return None
    if not isinstance(a, Shape):
        return pick(condition, a, b)
    if len(a.sizes) != len(b.sizes):
        return None
    merged = a.with_numbers([pick(condition, x, y) for x, y in zip(a.numbers, b.numbers)])
    origin = a.origin if a.origin is b.origin else None
    return merged._replace(origin=origin, is_constant=a.is_constant or b.is_constant)
