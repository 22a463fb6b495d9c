"""The buffers whose memory must stay their own, because some op relies on that.

`memref.distinct_objects` promises separate allocations, and a `restrict` tensor that no other is made of the
same memory. A clone may be its source, so the source must not be written again. An address can be compared.
"""

from __future__ import annotations

from collections.abc import Iterator

from memlab.analysis import Analysis
from memlab.analysis.flow import reach
from memlab.ir import Op, Value
from memlab.semantics import Contracts, Role
from memlab.semantics.dialects import definition_of


def promised_buffers(analysis: Analysis) -> set[Value]:
    """Every value that may reach such an op, in its own function or through calls."""
    calls = analysis.calls

    def sources(value: Value) -> Iterator[Value]:
        function = analysis.function_of(value)
        yield from (edge.source for edge in analysis.flow(function).sources.get(value, ()))
        entry = function.regions[0].blocks[0]
        if value.owner is entry:
            # Counted from the end, since an indirect call has its callee first.
            yield from (call.operands[value.index - len(entry.args)] for call in calls.callers_of(function))

    promising = (op for ops in calls.ops.values() for op in ops if _promises(op, analysis.contracts))
    return set(reach((value for op in promising for value in op.operands if value.type.is_buffer), sources))


def _promises(op: Op, contracts: Contracts) -> bool:
    effects = contracts.effects(op)
    if not effects.touches_buffers:
        return False
    return effects.role in (Role.CLONE, Role.ADDRESS) or definition_of(op).needs_own_memory
