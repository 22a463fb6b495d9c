"""Writes the subviews that lie within their source and fit their type."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.interpreter import dispatch
from memlab.interpreter.generated.expressions import Expression, lifted
from memlab.interpreter.generated.frame import Frame
from memlab.interpreter.generated.source import listed
from memlab.interpreter.numeric.layout import mismatch
from memlab.interpreter.ops import views
from memlab.interpreter.records.values import Buffer
from memlab.ir import Op
from memlab.semantics.dialects import definition_of
from memlab.semantics.geometry import Descriptor, Numbers, slice_of, slice_problem

Integers = Sequence[int]


def write_slice(frame: Frame, op: Op, position: int, builder: dispatch.Builder) -> bool:
    """Whether the op is a subview."""
    geometry = definition_of(op).view
    if builder is not views.view or not (geometry and geometry.is_slice and geometry.descriptor):
        return False
    source, result, heap = op.operands[0], op.results[0], frame.machine.heap
    rank, held = len(source.type.shaped.shape or ()), frame.local(source)
    sizes, strides = ([Expression(frame.fresh(), None) for _ in range(rank)] for _ in range(2))
    numbers = Numbers(frame.expression, lambda value: [], lambda cause: cause)
    mapped = geometry.descriptor(op, Descriptor(Expression(f"{held}.offset", None), sizes, strides), numbers)
    if mapped is None:
        return False

    def make(
        whole: Buffer, taken: Sequence[Integers], offset: int, sizes: Integers, strides: Integers, step: int
    ) -> Buffer:
        if slice_problem(op, source, taken, whole.sizes) or mismatch(result.type, sizes, strides, offset):
            raise TypeError
        view = whole.renamed(result, op, "view")
        view.offset, view.sizes, view.strides, heap.step = offset, sizes, strides, step
        heap.note_view(op, result, view)
        return view

    taken = listed(_text(numbers.each(group)) for group in slice_of(op))
    layout = f"{mapped.offset}, {_text(mapped.sizes)}, {_text(mapped.strides)}"
    with frame.attempt(op, position):
        frame.examine(map(frame.expression, op.operands[1:]))
        frame.add(f"{_text(sizes)} = {held}.sizes", f"{_text(strides)} = {held}.strides")
        frame.add(f"{frame.local(result)} = {frame.refer(make)}({held}, ({taken}), {layout}, {frame.now})")
    frame.define([result])
    return True


def _text(numbers: Sequence[Expression | int]) -> str:
    return f"[{listed(lifted(number).text for number in numbers)}]"
