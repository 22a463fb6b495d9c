"""Which pass made an op, and which moved it to where it is."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from memlab.diagnose.blaming.op_diff import changes
from memlab.diagnose.common.stages import is_unchanged
from memlab.errors import MemlabError
from memlab.ir import Op
from memlab.trace import Trace

_MOST_PASSES = 8  # that are searched for a move, since each stage of a log has to be read


class Provenance(NamedTuple):
    """The names of the passes; "" if the input has the op, or if no pass is known to have moved it."""

    made_by: str
    moved_by: str

    def __str__(self) -> str:
        deeds = zip(("made", "moved"), self)
        return " and ".join(f"{deed} by {name}" for deed, name in deeds if name)


def provenance(trace: Trace, number: int, ops: Iterable[Op]) -> dict[int, Provenance]:
    """That of some ops of a stage, by their ids. Of several passes that moved an op, the last is named."""
    makers = {op.id: op.generated.pass_name if op.generated else "" for op in ops}
    movers: dict[int, str] = {}
    unsettled = set(makers)
    changing = (i for i in range(number, 0, -1) if not is_unchanged(trace, i))
    for stage in islice(changing, _MOST_PASSES):
        if not unsettled:
            break
        try:
            before, after = trace[stage - 1].program.module, trace[stage].program.module
        except MemlabError:
            break
        for action, op in changes(before, after) if before is not after else ():
            if op.id in unsettled and action in ("added", "moved"):
                unsettled.remove(op.id)
                (movers if action == "moved" else makers)[op.id] = trace[stage].name
    return {op_id: Provenance(maker, movers.get(op_id, "")) for op_id, maker in makers.items()}
