"""The view ops of the `memref` dialect: their contracts, and how they map descriptors and indices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

from memlab.ir import Op, Type
from memlab.ir.attributes import DYNAMIC
from memlab.ir.types import dense_strides
from memlab.semantics.definition import VIEW, Definition, Ops
from memlab.semantics.geometry import (
    Descriptor,
    IndexMath,
    Indices,
    Numbers,
    Size,
    View,
    merge_axes,
    mixed,
    reassociation,
    row_major,
    slice_of,
    split_axis,
)
from memlab.semantics.model import Contract


def _subview(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor | None:
    offsets, sizes, steps = map(numbers.each, slice_of(op))
    static = op.integers("static_sizes"), op.integers("static_strides")
    kept = _axes_by_stride(op.operands[0].type, op.results[0].type, *static)
    if kept is None:
        return None
    offset = source.offset + sum(start * stride for start, stride in zip(offsets, source.strides))
    return Descriptor(offset, [sizes[i] for i in kept], [source.strides[i] * steps[i] for i in kept])


@lru_cache(maxsize=1 << 12)
def _axes_by_stride(
    source: Type, result: Type, sizes: Sequence[int], steps: Sequence[int]
) -> list[int] | None:
    """Which axes a rank-reducing subview keeps. Among axes of size 1, the strides tell."""
    shape = result.shaped.shape or ()
    old, new = source.shaped.strided, result.shaped.strided
    if old is None or new is None:
        return None
    strides = [None if a is None or b == DYNAMIC else a * b for a, b in zip(old[0], steps)]
    kept: list[int] = []
    for by_stride in (True, False):
        kept = []
        for axis, size in enumerate(sizes):
            at = len(kept)
            fits = at < len(shape) and shape[at] == 1 and (not by_stride or new[0][at] == strides[axis])
            if size != 1 or fits:
                kept.append(axis)
        if len(kept) == len(shape):
            break
    return kept


def _through_subview(op: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    offsets, sizes, strides = slice_of(op)
    kept = _axes_by_size(op, sizes)
    trailing = list(range(len(sizes) - span, len(sizes)))
    if kept is None or (span and (kept[-span:] != trailing or any(strides[axis] != 1 for axis in trailing))):
        return None
    index_of = dict(zip(kept, indices))
    return [
        math.total([math.scaled(index_of.get(axis, 0), stride), math.term(offset)])
        for axis, (offset, stride) in enumerate(zip(offsets, strides))
    ]


def _axes_by_size(op: Op, sizes: Sequence[Size]) -> list[int] | None:
    """The source axes that a subview keeps. Which of several axes of size 1 it drops changes no index."""
    wanted, kept = list(op.results[0].type.shaped.shape or ()), []
    for axis in reversed(range(len(sizes))):
        size = sizes[axis] if isinstance(sizes[axis], int) else None
        if wanted and wanted[-1] == size:
            kept.append(axis)
            wanted.pop()
    return None if wanted else kept[::-1]


def _reinterpret(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor:
    (offset,), sizes, strides = map(numbers.each, slice_of(op))
    return Descriptor(offset, sizes, strides)


def _byte_view(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor:
    sizes = numbers.each(mixed(op.results[0].type.shaped.shape or (), op.operands[2:]))
    return Descriptor(0, sizes, row_major(sizes), shift=numbers.of(op.operands[1]))


def _with_static_strides(op: Op, sizes: Sequence[Any], strides: Sequence[Any]) -> Sequence[Any]:
    """The stride of an axis of size 1 is free, and compiled code takes it from the type."""
    if not (form := op.results[0].type.shaped.strided):
        return strides
    axes = zip(sizes, strides, form[0])
    return [
        static if static is not None and type(n) is int and n == 1 else stride for n, stride, static in axes
    ]


def _expand(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor:
    sizes = numbers.each(mixed(op.integers("static_output_shape"), op.operands[1:]))
    parts = [[sizes[axis] for axis in group] for group in reassociation(op)]
    strides = [s for stride, part in zip(source.strides, parts) for s in split_axis(stride, part)]
    view = Descriptor(source.offset, sizes, _with_static_strides(op, sizes, strides or [1] * len(sizes)))
    for axis, (size, part) in enumerate(zip(source.sizes, parts)):
        if type(size * prod(part)) is int and size != prod(part):
            return view._replace(
                problem=f"axis {axis}: size {size} cannot be split into {' x '.join(map(str, part))}"
            )
    return view


def _through_expand(op: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    shape, groups = op.results[0].type.shaped.shape or (), reassociation(op)
    strides = [dense_strides([shape[axis] for axis in group]) for group in groups]
    if any(None in group for group in strides) or span > min(1, len(groups)):
        return None
    return [
        math.total([math.scaled(indices[axis], stride or 0) for axis, stride in zip(group, group_strides)])
        for group, group_strides in zip(groups, strides)
    ]


def _collapse(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor:
    """A group's stride is that of its last axis whose size is not 1, which only integers can tell."""
    groups = reassociation(op)
    if vague := [part for part in (*source.sizes, *source.strides) if type(part) is not int]:
        merged = [(prod(source.sizes[i] for i in group), numbers.unknown(vague[0]), "") for group in groups]
    else:
        merged = [merge_axes(source.sizes, source.strides, group) for group in groups]
    sizes, strides = [m[0] for m in merged], [m[1] for m in merged]
    problem = next((problem for *_, problem in merged if problem), "")
    return Descriptor(source.offset, sizes, _with_static_strides(op, sizes, strides), problem=problem)


def _through_collapse(op: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    shape, groups = op.operands[0].type.shaped.shape or (), reassociation(op)
    if span and any(len(group) > 1 for group in groups[-span:]):
        return None  # the vector might cross from one row into the next
    result: list[Any] = [0] * len(shape)
    for index, group in zip(indices, groups):
        for axis in reversed(group[1:]):
            if not (size := shape[axis]):
                return None
            result[axis], index = ("mod", index, size), ("floordiv", index, size)
        result[group[0]] = index
    return result


def _permuted(op: Op, items: Sequence[Any]) -> list[Any]:
    from memlab.ir.affine import affine_map

    return affine_map(op.attr("permutation") or "").apply(items)


def _transpose(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor:
    return Descriptor(source.offset, _permuted(op, source.sizes), _permuted(op, source.strides))


def _through_transpose(op: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    order = _permuted(op, range(len(indices)))
    if span and order[-span:] != list(range(len(order) - span, len(order))):
        return None
    return [indices[order.index(axis)] for axis in range(len(order))]


def _reshape(op: Op, source: Descriptor, numbers: Numbers) -> Descriptor:
    sizes = numbers.elements(op.operands[1])
    before, after = prod(source.sizes), prod(sizes)
    problem = f"it has {before} elements, not {after}" if type(before) is int and before != after else ""
    return Descriptor(source.offset, sizes, row_major(sizes), problem=problem)


def _each_result_views_its_operand(op: Op) -> dict[int, int]:
    return {i: i for i in range(len(op.results))}


OPS: Ops = {
    "subview": Definition(VIEW, view=View(_subview, _through_subview, is_slice=True)),
    "expand_shape": Definition(VIEW, view=View(_expand, _through_expand)),
    "collapse_shape": Definition(VIEW, view=View(_collapse, _through_collapse)),
    "transpose": Definition(VIEW, view=View(_transpose, _through_transpose)),
    "cast": Definition(VIEW, view=View(None, lambda op, indices, math, span: indices)),
    "memory_space_cast assume_alignment": Definition(VIEW, view=View()),
    "distinct_objects": Definition(
        Contract(views=_each_result_views_its_operand), view=View(), needs_own_memory=True
    ),
    "reinterpret_cast": Definition(VIEW, view=View(_reinterpret)),
    "reshape": Definition(Contract(views={0: 0}, reads=1), view=View(_reshape)),
    "view": Definition(Contract(views={0: 0}, shifts=True), view=View(_byte_view)),
    "extract_strided_metadata": Definition(
        VIEW, view=View(lambda *_: Descriptor(0, (), ()), gives_metadata=True)
    ),
}
