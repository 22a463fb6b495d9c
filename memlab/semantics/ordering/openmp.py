"""Which OpenMP ops wait for which tasks. Each construct has queues, which the tasks within it join."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from memlab.ir import Op, Type, Value
from memlab.semantics.dialects.concurrent.omp import TASK
from memlab.semantics.flow import enclosing_function
from memlab.semantics.ordering.facts import Ordering
from memlab.semantics.table import Contracts

_PARALLEL, _GROUP, _TASKWAIT = "omp.parallel", "omp.taskgroup", "omp.taskwait"
_WITH_A_BARRIER = ("omp.barrier", "omp.single", "omp.wsloop", "omp.sections")
_CHILDREN, _DESCENDANTS = "children", "descendants"


def task_orderings(ops: Sequence[Op], contracts: Contracts) -> dict[Op, Ordering]:
    """Only tasks of its own function are known to be covered by a wait."""
    queues: defaultdict[Op, dict[str, Value]] = defaultdict(dict)

    def queue(scope: Op, kind: str) -> Value:
        return queues[scope].setdefault(kind, Value(Type("none"), scope, kind))

    def around(op: Op, *names: str) -> list[Op]:
        """The enclosing ops of these names, innermost first, and then the function."""
        return [*(outer for outer in op.ancestors() if outer.name in names), function_of[op]]

    function_of = {op: enclosing_function(op, contracts) for op in ops if op.dialect == "omp"}
    with_tasks = {function for op, function in function_of.items() if op.name == TASK}
    found = {}
    for op, function in function_of.items():
        if op.name == TASK:
            joins = [queue(scope, _DESCENDANTS) for scope in around(op, _PARALLEL, _GROUP)]
            joins.append(queue(around(op, TASK, _PARALLEL)[0], _CHILDREN))
            found[op] = Ordering(joins=joins, opens=[queue(op, _CHILDREN)], starts=True, ends=True)
            continue
        if op.name in (_PARALLEL, _GROUP):
            awaited = queue(op, _DESCENDANTS)
        elif op.name == _TASKWAIT and op.attr("nowait") is None:
            awaited = queue(around(op, TASK, _PARALLEL)[0], _CHILDREN)
        elif op.name in _WITH_A_BARRIER and op.attr("nowait") is None:
            awaited = queue(around(op, _PARALLEL)[0], _DESCENDANTS)
        else:
            continue
        found[op] = Ordering(awaits=[awaited], may_await=with_tasks != {function})
    return found
