"""`fold-views-into-accesses`: an access through a view becomes an access to what is viewed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from memlab.ir import Op, Value
from memlab.ir.affine import Expression, affine_map
from memlab.ir.attributes import DYNAMIC
from memlab.ir.types import dense_strides
from memlab.passes.accesses.access import BufferAccess, IndexMath
from memlab.passes.framework.context import PassContext

Indices = Sequence[Expression]
# From indices into a view to indices into its source, or None if they cannot be said. The last
# argument is how many trailing axes the access stretches along; those must stay as they are.
IndexMap = Callable[[Op, Indices, IndexMath, int], Indices | None]


def run(context: PassContext) -> None:
    for function in context.functions:
        for op in context.ops(function):
            access = BufferAccess.of(op, context.contracts)
            if access and access.is_movable:
                _fold(context, access)


def _fold(context: PassContext, access: BufferAccess) -> None:
    buffer, indices, math = access.buffer, access.indices, IndexMath(access)
    while (view := buffer.op) and view.name in _INDEX_MAPS and view.operands[0].type.shaped.shape is not None:
        mapped = _INDEX_MAPS[view.name](view, indices, math, access.span)
        if mapped is None or (access.span and not _has_unit_stride(view.operands[0])):
            break
        buffer, indices = view.operands[0], tuple(mapped)
    if buffer is not access.buffer:
        sentence = "{view} is a view of {source}, so {op} goes to {source} directly."
        step = context.step(
            "fold-view", access.op, sentence, view=access.buffer, source=buffer, op=access.op.name
        )
        access.retarget(context.before(access.anchor, step), buffer, indices, math.inputs)


def _has_unit_stride(buffer: Value) -> bool:
    strided = buffer.type.shaped.strided
    return bool(strided and strided[0] and strided[0][-1] == 1)


def _through_subview(view: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    offsets, sizes, strides = (
        [rest.pop(0) if number == DYNAMIC else number for number in view.integers(f"static_{kind}")]
        for kind, rest in zip(("offsets", "sizes", "strides"), view.segments()[1:])
    )
    kept = _kept_axes(view, sizes)
    trailing = list(range(len(sizes) - span, len(sizes)))
    if kept is None or (span and (kept[-span:] != trailing or any(strides[axis] != 1 for axis in trailing))):
        return None
    index_of = dict(zip(kept, indices))
    return [
        math.total([math.scaled(index_of.get(axis, 0), stride), math.term(offset)])
        for axis, (offset, stride) in enumerate(zip(offsets, strides))
    ]


def _kept_axes(view: Op, sizes: Sequence[int | Value]) -> list[int] | None:
    """The source axes that a subview keeps. Which of several axes of size 1 it drops changes no index."""
    wanted, kept = list(view.results[0].type.shaped.shape or ()), []
    for axis in reversed(range(len(sizes))):
        size = sizes[axis] if isinstance(sizes[axis], int) else None
        if wanted and wanted[-1] == size:
            kept.append(axis)
            wanted.pop()
    return None if wanted else kept[::-1]


def _groups(view: Op) -> list[list[int]]:
    return ast.literal_eval(view.attr("reassociation") or "[]")  # type: ignore[no-any-return]


def _through_expand(view: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    shape, groups = view.results[0].type.shaped.shape or (), _groups(view)
    strides = [dense_strides([shape[axis] for axis in group]) for group in groups]
    if any(None in group for group in strides) or span > min(1, len(groups)):
        return None
    return [
        math.total([math.scaled(indices[axis], stride or 0) for axis, stride in zip(group, group_strides)])
        for group, group_strides in zip(groups, strides)
    ]


def _through_collapse(view: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    shape, groups = view.operands[0].type.shaped.shape or (), _groups(view)
    if span and any(len(group) > 1 for group in groups[-span:]):
        return None  # the vector might cross from one row into the next
    result: list[Expression] = [0] * len(shape)
    for index, group in zip(indices, groups):
        for axis in reversed(group[1:]):
            if not (size := shape[axis]):
                return None
            result[axis], index = ("mod", index, size), ("floordiv", index, size)
        result[group[0]] = index
    return result


def _through_transpose(view: Op, indices: Indices, math: IndexMath, span: int) -> Indices | None:
    order = affine_map(view.attr("permutation") or "").apply(range(len(indices)))
    if span and order[-span:] != list(range(len(order) - span, len(order))):
        return None
    return [indices[order.index(axis)] for axis in range(len(order))]


_INDEX_MAPS: dict[str, IndexMap] = {
    "memref.subview": _through_subview,
    "memref.expand_shape": _through_expand,
    "memref.collapse_shape": _through_collapse,
    "memref.transpose": _through_transpose,
    "memref.cast": lambda view, indices, math, span: indices,
}
