"""`flatten-buffers`: accesses take one linear index, and a buffer with no other use is allocated flat.

    %a = memref.alloc() : memref<4x8xf32>
    %x = memref.load %a[%i, %j]

becomes

    %a = memref.alloc() : memref<32xf32>
    %index = affine.apply affine_map<(d0, d1) -> (d0 * 8 + d1)>(%i, %j)
    %x = memref.load %a[%index]

A buffer that has other uses keeps its type, and its accesses go through a `memref.reinterpret_cast`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from memlab.ir import INDEX, Op, Value
from memlab.ir.types import strided_layout
from memlab.passes.accesses.access import BufferAccess
from memlab.passes.framework.builder import Builder, stem
from memlab.passes.framework.context import PassContext
from memlab.semantics import GLOBAL, Role
from memlab.semantics.geometry import IndexMath, Size


def run(context: PassContext) -> None:
    for function in context.functions:
        ops = context.ops(function)
        accesses: dict[Value, list[BufferAccess]] = {}
        for op in ops:
            if (access := BufferAccess.of(op, context.contracts)) and _can_flatten(access):
                accesses.setdefault(access.buffer, []).append(access)
        uses = Counter(
            v for op in ops if not _is_plain_free(context, op) for v in op.operands if v in accesses
        )
        for buffer, group in accesses.items():
            _flatten(context, buffer, group, is_only_accessed=uses[buffer] == len(group))


def _is_plain_free(context: PassContext, op: Op) -> bool:
    effects = context.contracts.effects(op)
    return bool(effects.frees) and effects.role is not Role.CALL and not op.results


def _can_flatten(access: BufferAccess) -> bool:
    strided = access.buffer.type.shaped.strided
    if strided is None or len(access.indices) < 2 or not access.is_movable or access.span > 1:
        return False
    return all(stride is None or stride >= 0 for stride in strided[0]) and (
        not access.span or strided[0][-1] == 1
    )


def _flatten(
    context: PassContext, buffer: Value, accesses: list[BufferAccess], is_only_accessed: bool
) -> None:
    about, source = buffer.type.shaped, buffer.op
    strides: Sequence[Size]
    start: Size = 0
    if (
        source
        and is_only_accessed
        and not about.layout
        and about.element_count
        and _only_allocates(context, source)
    ):
        sentence = "{buffer} is only ever loaded from and stored to, so it is allocated with one axis."
        context.step("flatten-allocation", source, sentence, buffer=buffer)
        strides = [stride or 0 for stride in (about.strided or ((), 0))[0]]
        flat, buffer.type = buffer, about._replace(shape=(about.element_count,)).type
    else:
        sentence = "{buffer} gets a view with one axis, for its accesses to use."
        step = context.step("flat-view", source or accesses[0].op, sentence, buffer=buffer)
        place = context.rewriter.after(source) if source else context.rewriter.first_in(buffer.block)
        flat, strides, start = _flat_view(context.builder(step, place, buffer.block), buffer)
    for access in accesses:
        math = IndexMath(access.inputs)
        terms = [math.scaled(i, stride) for i, stride in zip(access.indices, strides)]
        index = math.total([*terms, math.term(start)])
        sentence = "{op} indexes {flat} with the sum of each index times its stride."
        step = context.step("linear-index", access.op, sentence, op=access.op.name, flat=flat)
        access.retarget(context.before(access.anchor, step), flat, [index], math.inputs)


def _only_allocates(context: PassContext, op: Op) -> bool:
    effects = context.contracts.effects(op)
    is_builtin = op.name not in context.contracts.declared
    return bool(effects.fresh) and effects.role is Role.PLAIN and effects.allocator != GLOBAL and is_builtin


def _flat_view(build: Builder, buffer: Value) -> tuple[Value, list[Size], Size]:
    """The view, the buffer's strides, and the index in the view of the buffer's first element."""
    about = buffer.type.shaped
    assert about.shape is not None and about.strided is not None
    static = [about.strided[1], *about.shape, *about.strided[0]]
    actual = build.metadata(buffer)[1:] if None in static else []
    offset, *extents = (actual[i] if number is None else number for i, number in enumerate(static))
    sizes, strides = extents[: len(about.shape)], extents[len(about.shape) :]
    extent_strides = list(strides)
    start: Size = 0
    for axis, stride in enumerate(strides):
        # A dynamic stride of a layout may be negative. Its axis then reaches below the first element.
        if about.layout and isinstance(stride, Value):
            negated = build.multiply(stride, -1)
            backward = build.value("arith.maxsi", [build.index(negated), build.constant(0)], INDEX)
            extent_strides[axis] = build.value("arith.maxsi", [build.index(negated), stride], INDEX)
            start = build.add(start, build.multiply(build.add(sizes[axis], -1), backward))
    offset = build.add(offset, build.multiply(start, -1))
    extent = build.extent(sizes, extent_strides)
    layout = "" if offset == 0 else strided_layout([1], offset if isinstance(offset, int) else None)
    flat_type = about._replace(shape=(extent if isinstance(extent, int) else None,), layout=layout).type
    name, wish = "memref.reinterpret_cast", f"{stem(buffer)}_flat"
    return build.view(name, buffer, flat_type, [offset], [extent], [1], wish=wish), strides, start
