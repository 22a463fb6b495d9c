"""Where a view lies in its source, for any kind of number. Offsets and strides count elements.

A descriptor is mapped with `+` and `*` alone, so it may hold integers or symbolic terms. Indices are mapped
to affine expressions, which `ir.affine.evaluate` works out over any kind of number.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.ir import Op, Value, attributes
from memlab.ir.syntax import split_list

if TYPE_CHECKING:
    from memlab.ir.affine import Expression

# A size, offset, stride or bound: static, or an SSA value.
Size = int | Value
Indices = Sequence["Expression"]


class Descriptor(NamedTuple):
    offset: Any
    sizes: Sequence[Any]
    strides: Sequence[Any]
    shift: Any = 0  # bytes by which the aligned pointer has moved from the source's
    problem: str = ""  # why the op cannot make this view, where integers show it


class Numbers(NamedTuple):
    """How an engine reads an op's operands as its own kind of number."""

    of: Callable[[Value], Any]
    elements: Callable[[Value], list[Any]]  # the contents of a buffer
    unknown: Callable[[Any], Any]  # a number that cannot be told, because this one is no plain integer

    def each(self, sizes: Iterable[Size]) -> list[Any]:
        return [size if isinstance(size, int) else self.of(size) for size in sizes]


class IndexMath:
    """Builds index expressions, and collects in `inputs` the values that they use."""

    def __init__(self, inputs: Sequence[Value]) -> None:
        self.inputs = list(inputs)

    def term(self, size: Size) -> Expression:
        if isinstance(size, int):
            return size
        self.inputs.append(size)
        return ("input", len(self.inputs) - 1)

    def scaled(self, index: Expression, factor: Size) -> Expression:
        if index == 0 or factor == 1:
            return index
        if isinstance(index, int) and isinstance(factor, int):
            return index * factor
        return ("*", index, self.term(factor))

    @staticmethod
    def total(terms: Indices) -> Expression:
        result: Expression = sum(term for term in terms if isinstance(term, int))
        for term in reversed(terms):
            if not isinstance(term, int):
                result = term if result == 0 else ("+", term, result)
        return result


class View(NamedTuple):
    """The geometry of a view op. The default is a cast that keeps the descriptor and is not folded.

    `descriptor` maps the source's descriptor to the view's, or to None if a layout is not strided.
    `indices` maps indices into the view to indices into the source, or to None if it cannot. Its last
    argument is how many trailing axes a vector access stretches along; those must stay as they are.
    """

    descriptor: Callable[[Op, Descriptor, Numbers], Descriptor | None] | None = None
    indices: Callable[[Op, Indices, IndexMath, int], Indices | None] | None = None
    is_slice: bool = False  # it has offsets, sizes and strides, and must lie within its source
    gives_metadata: bool = False  # its other results are the source's offset, sizes and strides


def mixed(static: Iterable[int | None], dynamic: Iterable[Value]) -> list[Size]:
    """A list in which operands fill the places that an attribute or a shape leaves open."""
    rest = iter(dynamic)
    return [next(rest) if item is None or item == attributes.DYNAMIC else item for item in static]


def slice_of(op: Op) -> list[list[Size]]:
    """The offsets, sizes and strides of an op such as `memref.subview` or `tensor.extract_slice`."""
    static, count = _static_slice(op.properties, op.attributes)
    dynamic = iter(op.operands[len(op.operands) - count :])
    return [mixed(group, dynamic) for group in static]


@lru_cache(maxsize=1 << 12)
def _static_slice(*dictionaries: str) -> tuple[list[tuple[int, ...]], int]:
    """The three static lists, and how many of the op's last operands fill their open places."""
    entries = {name: text for each in dictionaries for name, text in attributes.entries(each).items()}
    static = [attributes.integers(entries[f"static_{kind}"]) for kind in ("offsets", "sizes", "strides")]
    return static, sum(group.count(attributes.DYNAMIC) for group in static)


def slice_problem(op: Op, source: Value, numbers: Sequence[Sequence[int]], rooms: Sequence[int]) -> str:
    """How a slice with these offsets, sizes and strides leaves a source of sizes `rooms`, if it does."""
    for axis, (offset, size, step, room) in enumerate(zip(*numbers, rooms)):
        last = offset + (size - 1) * step
        if size < 0 or (size and not (0 <= offset < room and 0 <= last < room)):
            reached = f"takes {size} elements" if size < 0 else f"reaches indices {offset} to {last}"
            return f"{op.name} {reached} on axis {axis} of {source!r}, whose size is {room}"
    return ""


def reassociation(op: Op) -> list[tuple[int, ...]]:
    """For each axis of the collapsed shape, its axes in the expanded one."""
    return [attributes.integers(group) for group in split_list((op.attr("reassociation") or "[]")[1:-1])]


def row_major(sizes: Sequence[int]) -> tuple[int, ...]:
    strides, stride = [], 1
    for size in reversed(sizes):
        strides.append(stride)
        stride *= size
    return tuple(reversed(strides))


def split_axis(stride: int, parts: Sequence[int]) -> list[int]:
    """The strides of an axis that is split into these sizes, outermost first."""
    return [stride * step for step in row_major(parts)]


def merge_axes(
    sizes: Sequence[int], strides: Sequence[int], axes: Sequence[int], strict: bool = False
) -> tuple[int, int, str]:
    """The size and stride of these axes as one, outermost first, and why they cannot be merged, if so."""
    size = math.prod(sizes[axis] for axis in axes)
    telling = [axis for axis in axes if strict or sizes[axis] != 1] or axes[-1:]
    for outer, inner in reversed(list(pairwise(telling))):
        expected = strides[inner] * sizes[inner]
        if strides[outer] != expected and 0 not in sizes:
            wanted = f"expected stride {expected} to merge with axis {inner}"
            problem = f"axis {outer}: {wanted}, but it is {strides[outer]}"
            return size, strides[telling[-1]], problem
    return size, strides[telling[-1]], ""
