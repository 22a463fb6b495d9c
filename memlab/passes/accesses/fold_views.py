"""`fold-views-into-accesses`: an access through a view becomes an access to what is viewed.

    %v = memref.subview %a[2] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 2>>
    %x = memref.load %v[%i]

becomes

    %index = affine.apply affine_map<(d0) -> (d0 + 2)>(%i)
    %x = memref.load %a[%index]
"""

from __future__ import annotations

from typing import NamedTuple

from memlab.ir import Value
from memlab.ir.affine import Expression, simplified, substitute
from memlab.passes.accesses.access import BufferAccess
from memlab.passes.framework.context import PassContext
from memlab.semantics.dialects import definition_of
from memlab.semantics.geometry import IndexMath, Indices, Size

# A chain of views is folded only as far as an index stays this short, which keeps the output linear.
_MOST_OPERATORS = 64
_LARGEST_CONSTANT = 1 << 62


class _Folded(NamedTuple):
    """Where a view's elements lie in `source`. An input of an index is an axis of the view, or a value."""

    source: Value
    indices: Indices


class _ValuesAsInputs(IndexMath):
    def term(self, size: Size) -> Expression:
        return size if isinstance(size, int) else ("input", size)


def run(context: PassContext) -> None:
    known: dict[int, dict[Value, _Folded | None]] = {}  # by the span of the access
    for function in context.functions:
        for op in context.ops(function):
            access = BufferAccess.of(op, context.contracts)
            if not (access and access.is_movable):
                continue
            if folded := _fold_chain(access.buffer, access.span, known.setdefault(access.span, {})):
                _retarget(context, access, folded)


def _fold_chain(buffer: Value, span: int, known: dict[Value, _Folded | None]) -> _Folded | None:
    """Fold the views that lead to `buffer`. Each is worked out once, and kept in `known`."""
    chain, view = [], buffer
    while view not in known and (step := _fold_one(view, span)):
        chain.append((view, step))
        view = step.source
    known.setdefault(view, None)
    for view, step in reversed(chain):
        rest = known[step.source]
        known[view] = _composed(step, rest) if rest else step
    return known[buffer]


def _fold_one(buffer: Value, span: int) -> _Folded | None:
    op = buffer.op
    if not (op and (view := definition_of(op).view) and view.indices):
        return None
    source = op.operands[0]
    if source.type.shaped.shape is None or (span and not _has_unit_stride(source)):
        return None
    axes = [("input", axis) for axis in range(len(buffer.type.shaped.shape or ()))]
    indices = view.indices(op, axes, _ValuesAsInputs(()), span)
    return None if indices is None else _Folded(source, indices)


def _composed(step: _Folded, rest: _Folded) -> _Folded:
    """Both foldings as one, or only `step` if an index would grow too large."""
    indices = _at(rest, step.indices, _ValuesAsInputs(()))
    return _Folded(rest.source, indices) if all(_cost(i) <= _MOST_OPERATORS for i in indices) else step


def _at(folded: _Folded, indices: Indices, math: IndexMath) -> Indices:
    """The indices into the source for these indices into the view."""

    def replacement(key: int | Value) -> Expression:
        return indices[key] if isinstance(key, int) else math.term(key)

    return [simplified(substitute(index, replacement)) for index in folded.indices]


def _cost(index: Expression) -> int:
    """The number of operators. A constant that an `index` may not hold counts as too many."""
    if isinstance(index, int):
        return 0 if abs(index) < _LARGEST_CONSTANT else _MOST_OPERATORS + 1
    return 0 if index[0] == "input" else 1 + _cost(index[1]) + _cost(index[2])


def _retarget(context: PassContext, access: BufferAccess, folded: _Folded) -> None:
    sentence = "{view} is a view of {source}, so {op} goes to {source} directly."
    op, math = access.op, IndexMath(access.inputs)
    step = context.step("fold-view", op, sentence, view=access.buffer, source=folded.source, op=op.name)
    indices = _at(folded, access.indices, math)
    access.retarget(context.before(access.anchor, step), folded.source, indices, math.inputs)


def _has_unit_stride(buffer: Value) -> bool:
    strided = buffer.type.shaped.strided
    return bool(strided and strided[0] and strided[0][-1] == 1)
