"""`fold-views-into-accesses`: an access through a view becomes an access to what is viewed.

    %v = memref.subview %a[2] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 2>>
    %x = memref.load %v[%i]

becomes

    %index = affine.apply affine_map<(d0) -> (d0 + 2)>(%i)
    %x = memref.load %a[%index]
"""

from __future__ import annotations

from memlab.ir import Value
from memlab.passes.accesses.access import BufferAccess
from memlab.passes.framework.context import PassContext
from memlab.semantics.dialects import definition_of
from memlab.semantics.geometry import IndexMath


def run(context: PassContext) -> None:
    for function in context.functions:
        for op in context.ops(function):
            access = BufferAccess.of(op, context.contracts)
            if access and access.is_movable:
                _fold(context, access)


def _fold(context: PassContext, access: BufferAccess) -> None:
    buffer, indices, math = access.buffer, access.indices, IndexMath(access.inputs)
    while (op := buffer.op) and (view := definition_of(op).view) and view.indices:
        source = op.operands[0]
        mapped = None if source.type.shaped.shape is None else view.indices(op, indices, math, access.span)
        if mapped is None or (access.span and not _has_unit_stride(source)):
            break
        buffer, indices = source, tuple(mapped)
    if buffer is not access.buffer:
        sentence = "{view} is a view of {source}, so {op} goes to {source} directly."
        step = context.step(
            "fold-view", access.op, sentence, view=access.buffer, source=buffer, op=access.op.name
        )
        access.retarget(context.before(access.anchor, step), buffer, indices, math.inputs)


def _has_unit_stride(buffer: Value) -> bool:
    strided = buffer.type.shaped.strided
    return bool(strided and strided[0] and strided[0][-1] == 1)
