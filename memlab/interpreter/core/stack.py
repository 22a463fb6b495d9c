"""Says what has filled the stack, once it outgrows that of a thread of compiled code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from memlab.display import counted
from memlab.interpreter.records.values import Allocation
from memlab.ir import Op

STACK_LIMIT = 8 << 20


def overflow(stack: Sequence[Allocation], path: Mapping[Op, tuple[int, str, int]]) -> tuple[Allocation, str]:
    """The latest buffer of the op that takes the most stack, and a message that names it and its loop."""
    taken: Counter[Op] = Counter()
    for allocation in stack:
        taken[allocation.op] += allocation.bytes
    op, total = taken.most_common(1)[0]
    own = [allocation for allocation in stack if allocation.op is op]
    latest = own[-1]
    message = f"the stack grows past {STACK_LIMIT >> 20} MiB: {latest.name} takes {counted(total, 'byte')}"
    if len(own) == 1:
        return latest, message
    if own[-2].stack is not latest.stack:
        return latest, f"{message} in {len(own):,} calls that are all under way"
    loops = [outer for outer in op.ancestors() if path.get(outer, (0, ""))[1] in ("iteration", "trips")]
    loop = f"the {loops[0].name} on line {loops[0].line}" if loops else f"the loop through {op.block!r}"
    return latest, f"{message} in {len(own):,} iterations of {loop}, which gives none of it back"
