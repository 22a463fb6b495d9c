"""Comparing concrete sizes and strides with a memref type. Strides and offsets count elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from memlab.display import table
from memlab.errors import InputError
from memlab.ir import Type
from memlab.semantics.geometry import merge_axes, row_major, split_axis


class LayoutError(InputError):
    """An array does not have the layout that was asked of it."""


class Layout(NamedTuple):
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    def _repr_html_(self) -> str:
        return table(("axis", "size", "stride"), zip(range(len(self.sizes)), self.sizes, self.strides))


def mismatch(
    type_: Type, sizes: Sequence[int], strides: Sequence[int], offset: int, strict: bool = False
) -> str:
    """The first way in which a descriptor breaks its type, or "" if there is none."""
    shaped = type_.shaped
    if shaped.shape is None:
        return ""
    if len(sizes) != len(shaped.shape):
        return f"expected rank {len(shaped.shape)}, but it is {len(sizes)}"
    for axis, (wanted, size) in enumerate(zip(shaped.shape, sizes)):
        if wanted is not None and wanted != size:
            return f"axis {axis}: expected size {wanted}, but it is {size}"
    if 0 in sizes or type_.is_tensor or not (form := shaped.strided):
        return ""
    expected = form[0] if shaped.layout else row_major(sizes)
    for axis in reversed(range(len(sizes))):
        if expected[axis] not in (None, strides[axis]) and (strict or sizes[axis] != 1):
            why = " (broadcast)" if expected[axis] == 0 else "" if shaped.layout else " (contiguous)"
            return f"axis {axis}: expected stride {expected[axis]}{why}, but it is {strides[axis]}"
    return "" if form[1] in (None, offset) else f"expected offset {form[1]}, but it is {offset}"


def layout_of(array: Any) -> Layout:
    """The offset is the array's distance from the start of the array that it is a view of."""
    if not hasattr(array, "__array_interface__"):
        raise InputError(f"expected a NumPy array, not {type(array).__name__}")
    for axis, (size, stride) in enumerate(zip(array.shape, array.strides)):
        if stride % array.itemsize and size > 1:
            raise LayoutError(f"axis {axis}: its stride of {stride} bytes is no whole number of elements")
    offset = (array.ctypes.data - owner_of(array).ctypes.data) // array.itemsize
    return Layout(array.shape, tuple(stride // array.itemsize for stride in array.strides), offset)


def owner_of(array: Any) -> Any:
    """The array whose memory this one is a view of."""
    owner = array
    while (array := getattr(array, "base", None)) is not None:
        owner = array if hasattr(array, "ctypes") else owner
    return owner


def layout_as(array: Any, type_: Type) -> Layout:
    """A type with offset 0 takes the array's first element as its pointer, wherever that lies."""
    layout = layout_of(array)
    return layout._replace(offset=0) if (type_.shaped.strided or ((), 0))[1] == 0 else layout


def check_layout(array: Any, memref_type: Type | str, *, strict: bool = False) -> Layout:
    """Raise `LayoutError` unless a NumPy array can stand for a memref of this type.

    Axes of size 1 and empty arrays may have any strides; with `strict`, only empty arrays may.
    """
    from memlab.interpreter.numeric.arrays import fits_dtype

    type_ = Type(str(memref_type).strip())
    try:
        is_valid = type_.is_memref and (type_.shaped.strided or type_.shaped.shape is None)
    except (ValueError, SyntaxError, LookupError):
        is_valid = False
    if not is_valid:
        raise InputError(f"expected a strided memref type such as memref<4x?xf32>, not {type_}")
    layout = layout_as(array, type_)
    problem = mismatch(type_, *layout, strict)
    if not problem and not fits_dtype(array.dtype, type_.shaped.element):
        problem = f"expected elements of type {type_.shaped.element}, but they are {array.dtype}"
    if problem:
        raise LayoutError(f"the array is no {type_}: {problem}")
    return layout


def infer_layout(
    array: Any,
    order: Sequence[int | Sequence[int]] | None = None,
    *,
    split: dict[int, int] | None = None,
    contiguous: bool | Sequence[bool | None] = False,
    strict: bool = False,
) -> Layout:
    """An array's sizes and strides under another allocation order, or `LayoutError` if it has none.

    First `split` cuts axes in two, as {axis: inner size}, and the axes are numbered anew. Then `order`
    lists them outermost first, with a tuple for axes that merge. `contiguous`, for all resulting axes or for
    each, demands that an axis lie densely around the next inner one; None marks a broadcast axis.
    """
    layout, split = layout_of(array), split or {}
    if stray := [axis for axis in split if axis not in range(len(layout.sizes))]:
        raise InputError(f"the array has no axis {stray[0]} to split")
    sizes: list[int] = []
    strides: list[int] = []
    for axis, (size, stride) in enumerate(zip(layout.sizes, layout.strides)):
        if axis in split and (split[axis] <= 0 or size % split[axis]):
            raise LayoutError(f"axis {axis}: size {size} cannot be split into runs of {split[axis]}")
        parts = [size // split[axis], split[axis]] if axis in split else [size]
        sizes += parts
        strides += split_axis(stride, parts)
    listed = range(len(sizes)) if order is None else order
    groups = [list(item) if isinstance(item, Sequence) else [item] for item in listed]
    if sorted(axis for group in groups for axis in group) != list(range(len(sizes))) or [] in groups:
        raise InputError(f"the order must name each of the {len(sizes)} axes once")
    merged = [merge_axes(sizes, strides, group, strict) for group in groups]
    if problem := next((problem for *_, problem in merged if problem), ""):
        raise LayoutError(problem)
    inferred = Layout(tuple(m[0] for m in merged), tuple(m[1] for m in merged), layout.offset)
    _check_contiguity(
        inferred, [contiguous] * len(merged) if isinstance(contiguous, bool) else contiguous, strict
    )
    return inferred


def _check_contiguity(layout: Layout, flags: Sequence[bool | None], strict: bool) -> None:
    if len(flags) != len(layout.sizes):
        raise InputError(f"give one contiguity flag for each of the {len(layout.sizes)} axes")
    dense = 1
    for axis in reversed(range(len(flags)) if 0 not in layout.sizes else ()):
        size, stride = layout.sizes[axis], layout.strides[axis]
        if size == 1 and not strict:
            continue
        expected, why = (0, "broadcast") if flags[axis] is None else (dense, "contiguous")
        if flags[axis] is not False and stride != expected:
            raise LayoutError(f"axis {axis}: expected stride {expected} ({why}), but it is {stride}")
        dense = dense if flags[axis] is None else stride * size
