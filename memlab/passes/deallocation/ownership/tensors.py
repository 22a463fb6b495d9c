"""Tensors that outlive the buffer they were made from.

A tensor cannot own a buffer, but it is a value: passing on a copy changes nothing, and lets the buffer go.
"""

from __future__ import annotations

from collections.abc import Callable

from memlab.analysis.summaries import BORROWED
from memlab.ir import Op, Value
from memlab.passes.framework.builder import segments
from memlab.passes.framework.context import PassContext


def copy_escaping_tensors(context: PassContext, may_manage: Callable[[Op], bool]) -> bool:
    """Whether any was copied."""
    steps_before = len(context.steps)
    for function in context.functions:
        flow = context.analysis.flow(function)
        if not flow.handles:
            continue
        channels = [*flow.block_channels.values(), *(c for cs in flow.region_channels.values() for c in cs)]
        yields = (sender.op for channel in channels for sender in channel.senders if not sender.op.regions)
        for op in dict.fromkeys((*flow.returns, *yields)):
            for i, tensor in enumerate(op.operands):
                if tensor not in flow.handles or not _is_ranked_tensor(tensor):
                    continue
                managed = (o.value for o in flow.origins(tensor) if o.kind not in BORROWED)
                ending = (
                    b for b in managed if b.op and may_manage(b.op) and op.block.region.op in b.op.ancestors()
                )
                if buffer := next(ending, None):
                    sentence = "{tensor} may be backed by {buffer}, which ends here, so a copy is passed on."
                    step = context.step("copy-tensor", op, sentence, tensor=tensor, buffer=buffer)
                    name, properties = "bufferization.alloc_tensor", segments(0, 1, 0)
                    op.operands[i] = context.before(op, step).value(
                        name, [tensor], tensor.type, properties, "copy"
                    )
    return len(context.steps) > steps_before


def _is_ranked_tensor(value: Value) -> bool:
    return value.type.is_tensor and value.type.shaped.shape is not None
