"""The asynchronous work that the engines do not follow. `gaps` makes a gap of each."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.dialects.concurrent import tasks
from memlab.semantics.ordering import coroutines
from memlab.semantics.ordering.index import Orderings
from memlab.semantics.table import Contracts

EARLIER = "check the program at a stage before its work is made asynchronous"


def unfollowed_work(op: Op, orderings: Orderings, contracts: Contracts) -> str | None:
    """What is not followed about an op of the `async` dialect, as the rest of a sentence."""
    if op.name not in contracts.builtin:
        return "starts or awaits work in a way that is not followed"
    if op.name in coroutines.PARTS and op.parent not in orderings.coroutines:
        return "is not part of a coroutine in the form that --async-to-async-runtime gives a task"
    task = next((outer for outer in op.ancestors() if outer.name == tasks.EXECUTE), None)
    if task and op.name == tasks.AWAIT_ALL and not task.regions[0].encloses(op.operands[0].block.region):
        return "waits in a task for a group from outside it, which later work may join"
    payloads = (value.type.payload for value in op.results if value.type.payload is not value.type)
    hidden = next((t for t in payloads if t.is_tensor or (t.is_of_a_dialect and not t.is_memref)), None)
    if hidden and op.name in (tasks.EXECUTE, tasks.CREATE):
        return f"gives a {hidden} as an !async.value, in which only numbers and memrefs are followed"
    return None
