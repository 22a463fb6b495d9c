"""Which OpenMP ops wait for which tasks. Each construct has queues, which the tasks within it join."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from memlab.ir import Op, Value
from memlab.semantics.dialects.concurrent import omp
from memlab.semantics.flow import enclosing_function
from memlab.semantics.ordering.facts import Ordering
from memlab.semantics.ordering.queues import Dependence, ImplicitQueues
from memlab.semantics.table import Contracts

_WITH_A_BARRIER = ("omp.barrier", "omp.single", "omp.wsloop", "omp.sections")
_TEAMS = (omp.PARALLEL, omp.ONE_THREAD)
_GROUPS = (omp.GROUP, omp.TASK_LOOP)
_CHILDREN, _GROUP, _TEAM = "children", "group", "team"
# The ops that have a queue of each kind. A task joins the innermost one of each.
_SCOPES = {_CHILDREN: (omp.TASK, omp.TASK_LOOP, *_TEAMS), _GROUP: (*_GROUPS, *_TEAMS), _TEAM: _TEAMS}


class TaskOrder:
    def __init__(self, ops: Sequence[Op], queues: ImplicitQueues, contracts: Contracts) -> None:
        self._threads: list[Op] = []  # the tasks of other dialects
        self._ops, self._queues, self._contracts = (
            [op for op in ops if op.dialect == "omp"],
            queues,
            contracts,
        )
        self._kinds = list({kind: None for op in self._ops for kind, _ in omp.dependences(op)})
        self._opened: defaultdict[Op, dict[Value, None]] = defaultdict(dict)

    def add_to(self, orderings: dict[Op, Ordering]) -> None:
        self._threads = [op for op, ordering in orderings.items() if ordering.starts and op.regions]
        for thread in self._threads:
            self._opened[thread] = {self._queues.of(thread, kind): None for kind in _SCOPES}
        orderings.update((op, ordering) for op in self._ops if (ordering := self._ordering(op)))
        for op, queues in self._opened.items():
            ordering = orderings.get(op, Ordering())
            orderings[op] = ordering._replace(opens=[*ordering.opens, *queues])
        for kind in _SCOPES:
            self._queues.share(kind, lambda call, kind=kind: self._scope(call, kind))  # type: ignore[misc]

    def _scope(self, op: Op, kind: str) -> Op:
        around = (outer for outer in op.ancestors() if outer.name in _SCOPES[kind] or outer in self._threads)
        return next(around, None) or enclosing_function(op, self._contracts)

    def _current(self, op: Op, kind: str) -> Value:
        return self._queues.of(self._scope(op, kind), kind)

    def _ordering(self, op: Op) -> Ordering | None:
        blocks = op.attr("nowait") is None
        if op.name == omp.TASK:
            final = next(iter(omp.clause(op, "final")), None)
            own = [self._queues.of(op, _CHILDREN)]
            return self._deferred(op)._replace(opens=own, starts=True, ends=True, is_final_if=final)
        if op.name == omp.WAIT and op.operands:
            return Ordering(awaits=self._deferred(op).after) if blocks else self._deferred(op)
        if op.name in (*_GROUPS, *_TEAMS):
            return Ordering(awaits=[self._queues.of(op, _GROUP if op.name in _GROUPS else _TEAM)])
        if blocks and op.name in (omp.WAIT, *_WITH_A_BARRIER):
            return Ordering(awaits=[self._current(op, _CHILDREN if op.name == omp.WAIT else _TEAM)])
        return None

    def _deferred(self, op: Op) -> Ordering:
        """Tasks with the same kind of dependence on an address are not ordered, unless that kind is "out"."""
        after, joins = [], [self._current(op, kind) for kind in _SCOPES]
        for kind, address in omp.dependences(op):
            others = (other for other in self._kinds if other != kind or kind == omp.OUT)
            after += [self._dependent(op, address, other) for other in others]
            joins.append(self._dependent(op, address, kind))
        around = takewhile(
            lambda outer: outer.name not in _TEAMS and outer not in self._threads, op.ancestors()
        )
        conditions = [(value, False) for value in omp.clause(op, "if")]
        conditions += [(value, True) for outer in around for value in omp.clause(outer, "final")]
        return Ordering(after=after, joins=joins, siblings=joins[0], blocks_if=conditions)

    def _dependent(self, op: Op, address: Value, kind: str) -> Value:
        """A proof knows an address only by its name, and only until that is defined again."""
        scope = self._scope(op, _CHILDREN)
        is_parameter = (
            address.block.region.op is enclosing_function(op, self._contracts) and address.block.is_entry
        )
        is_steady = is_parameter or (address.op and not address.op.regions)
        queue = self._queues.of(scope if is_steady else op, (address, kind))
        self._queues.dependences[queue] = Dependence(self._queues.of(scope, _CHILDREN), address, kind)
        for opener in (
            (address.op, scope if scope.name == omp.TASK or scope in self._threads else None)
            if is_steady
            else ()
        ):
            if opener:
                self._opened[opener][queue] = None
        return queue
