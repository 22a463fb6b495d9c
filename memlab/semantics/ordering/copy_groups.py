"""Which `nvgpu` waits cover which copies. Groups end in order, and a wait lets the newest few go on."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.ir import Op, Value, attributes
from memlab.semantics.dialects.concurrent.nvgpu import COPY, GROUP, WAIT
from memlab.semantics.flow import enclosing_function
from memlab.semantics.ordering.facts import Ordering
from memlab.semantics.ordering.queues import ImplicitQueues
from memlab.semantics.table import Contracts

_MOST_GROUPS = 16


def order_groups(
    ops: Sequence[Op], orderings: dict[Op, Ordering], queues: ImplicitQueues, contracts: Contracts
) -> None:
    """Each thread has a queue for each age: that of age N stands for all but its newest N groups."""

    def thread_of(op: Op) -> Op:
        tasks = (outer for outer in op.ancestors() if outer in orderings and orderings[outer].starts)
        return next(tasks, None) or enclosing_function(op, contracts)

    def by_age(thread: Op) -> list[Value]:
        return [queues.of(thread, age) for age in ages]

    waits = {op: attributes.integer(op.attr("numGroups") or "0") or 0 for op in ops if op.name == WAIT}
    ages = range(1 + max((age for age in waits.values() if age <= _MOST_GROUPS), default=0))
    is_exact = all(_is_in_next_group(op) for op in ops if op.name == COPY)
    for op in (op for op in ops if op.name == GROUP):
        own = by_age(thread_of(op))
        moves = list(zip(own[:0:-1], own[-2::-1]))
        orderings[op] = Ordering([*op.operands, own[0]], op.results, own[:1], moves=moves)
    for op, age in waits.items():
        awaited = by_age(thread_of(op))[age : age + 1] if age in ages else []
        orderings[op] = Ordering(awaits=awaited, may_await=not (awaited and is_exact))
    for age in ages:
        queues.share(age, thread_of)
    for task in [op for op, ordering in orderings.items() if ordering.starts and op.regions]:
        orderings[task] = orderings[task]._replace(opens=[*orderings[task].opens, *by_age(task)])


def _is_in_next_group(copy: Op) -> bool:
    """On a GPU a group has all earlier copies, but by its definition only those whose tokens it takes."""
    later = copy.block.ops[copy.block.ops.index(copy) :]
    first = next((op for op in later if op.name in (GROUP, WAIT) or op.regions or op.attr("callee")), copy)
    return first.name == GROUP and copy.results[0] in first.operands
