"""Tensors that outlive the buffer they were made from.

A tensor cannot own a buffer, but it is a value: passing on a copy changes nothing, and lets the buffer go.

Before:
    %t = bufferization.to_tensor %a
    return %t
After:
    %t = bufferization.to_tensor %a
    %copy = bufferization.alloc_tensor() copy(%t)
    return %copy
"""

from __future__ import annotations

from collections.abc import Callable

from memlab.analysis.summaries import BORROWED
from memlab.ir import Op
from memlab.passes.framework.builder import segments
from memlab.passes.framework.context import PassContext


def copy_escaping_tensors(context: PassContext, may_manage: Callable[[Op], bool]) -> bool:
    """Copy each tensor that leaves the region of its buffer, and return whether there was any."""
    steps_before = len(context.steps)
    for function in context.functions:
        flow = context.analysis.flow(function)
        if not flow.handles:
            continue
        yields = (sender.op for c in flow.channels for sender in c.senders if not sender.op.regions)
        for op in dict.fromkeys((*flow.returns, *yields)):
            for i, tensor in enumerate(op.operands):
                if (
                    tensor not in flow.handles
                    or not tensor.type.is_tensor
                    or tensor.type.shaped.shape is None
                ):
                    continue
                managed = (o.value for o in flow.origins(tensor) if o.kind not in BORROWED)
                ending = (
                    b for b in managed if b.op and may_manage(b.op) and op.block.region.op in b.op.ancestors()
                )
                if buffer := next(ending, None):
                    sentence = "{tensor} may be backed by {buffer}, which ends here, so a copy is passed on."
                    step = context.step("copy-tensor", op, sentence, tensor=tensor, buffer=buffer)
                    copy = context.before(op, step).op(
                        "bufferization.alloc_tensor", [tensor], segments(0, 1, 0)
                    )
                    op.operands[i] = copy.add_result(tensor.type, "?copy")
    return len(context.steps) > steps_before
