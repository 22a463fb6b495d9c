"""The variables by which a proof follows pending work, and their passage through edges and calls.

They are values that no op defines. Every node of a function that has them takes them all as parameters, so
joins and summaries treat them like any other buffer or flag.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memlab.checker.structure.control_graph import FlowLoop, FlowNode, Items
from memlab.ir import I1, Op, Type, Value
from memlab.ir.graphs import reachable
from memlab.semantics import Contracts, Role
from memlab.semantics.flow import enclosing_function
from memlab.semantics.ordering import Ordering, Orderings

_POINTER = Type("memref<i8>")


class PendingVariables:
    """`watched` points to the buffer of the one pending use that a scenario follows, if there is one.

    `flags` has an `i1` for each queue, which says that it stands for that use; a token is such a flag itself.
    For each depth of nested tasks, `outer` is what was watched when the task began and `touched` is one of
    the buffers that it has used. `functions` are those that have these variables.
    """

    def __init__(
        self, orderings: Orderings, contracts: Contracts, ops: dict[Op, list[Op]], calls: dict[Op, list[Op]]
    ) -> None:
        """`calls` has the functions that each call may reach."""
        self.of, self._contracts, self._ops = orderings.of, contracts, ops
        self._coroutines, self._implicit = (
            orderings.coroutines,
            orderings.queues.inherited | orderings.queues.lent,
        )
        owner = next(iter(self.of))
        self.watched, self.never = Value(_POINTER, owner, "watched"), Value(I1, owner, "never")
        self.functions = self._involved(calls)
        self._depths = {op: self._depth(op) for function in self.functions for op in ops[function]}
        depths = range(1 + max(self._depths.values(), default=0))
        self.outer = [Value(_POINTER, owner, "outer") for _ in depths]
        self.touched = [Value(_POINTER, owner, "touched") for _ in depths]
        self._queue_types = {
            value.type
            for ordering in self.of.values()
            for value in ordering.values
            if value.type.is_of_a_dialect and not (value.type.is_token or value.type.is_raw)
        }
        self.flags = {queue: Value(I1, owner, "covers") for queue in self._queues(calls)}
        self.starting: dict[FlowNode, Op] = {}  # the task that begins at the end of a node
        self.tasks: set[Op] = set(self._coroutines)
        self._variables: dict[Op, list[Value]] = {}

    def _involved(self, calls: dict[Op, list[Op]]) -> set[Op]:
        """The functions that order work, those that call them, and what those call that may free."""
        callees = {f: [g for op in ops for g in calls.get(op, ())] for f, ops in self._ops.items()}
        callers: dict[Op, list[Op]] = {function: [] for function in callees}
        for function, called in callees.items():
            for callee in called:
                callers[callee].append(function)
        effects = self._contracts.effects
        ordering = [f for f, ops in self._ops.items() if any(op in self.of for op in ops)]
        freeing = [f for f, ops in self._ops.items() if any(effects(op).frees for op in ops)]
        above = set(reachable(ordering, callers.__getitem__))
        below = set(reachable(above, callees.__getitem__))
        ending = below.intersection(reachable(freeing, callers.__getitem__))
        return above.union(reachable(ending, callers.__getitem__))

    def _depth(self, op: Op) -> int:
        around = op.ancestors()
        return sum(
            outer in self._coroutines or (outer in self.of and self.of[outer].ends) for outer in around
        )

    def depth(self, op: Op) -> int:
        """How many tasks of its function are around an op."""
        return self._depths.get(op, 0)

    def joined_late(self, end: Op) -> list[Value]:
        """The streams and tags that the task which ends here may join only after a later wait for them.

        A group is none of them, since its wait blocks until it has all its tokens.
        """
        inside = (end if end.regions else enclosing_function(end, self._contracts)).walk()[1:]
        given = [v for op in inside if self._contracts.effects(op).role is Role.CALL for v in op.operands]
        joined = ((op, queue) for op in inside if op in self.of for queue in self.of[op].joins)
        given += [queue for op, queue in joined if queue in op.operands or queue.type.is_memref]
        queues = (
            v for v in dict.fromkeys(given) if v in self.flags and not v.type.text.startswith("!async.")
        )
        return [queue for queue in queues if not (end.regions and self.is_awaited(end, before=queue))]

    def is_awaited(self, task: Op, before: Value | None = None) -> bool:
        """Whether a later op of its block, or one around it, waits for a task before `before` is used."""
        names = {*self.of[task].signals, *self.of[task].joins}
        later = task.block.ops[task.block.ops.index(task) + 1 :]
        for op in (*later, *(() if before else task.ancestors())):
            if before and any(before in inner.operands for inner in op.walk()):
                return False
            ordering = self.of.get(op, Ordering())
            if not names.isdisjoint(ordering.awaits):
                return True
            if not names.isdisjoint(ordering.after):
                names.update(ordering.signals, ordering.joins)
        return False

    def _queues(self, calls: dict[Op, list[Op]]) -> list[Value]:
        named = [v for o in self.of.values() for v in o.values if not v.type.is_token or v in o.joins]
        ops = [op for f in self._ops if f in self.functions for op in (f, *self._ops[f])]
        named += (queue for op in ops for queue in self._implicit.get(op, ()))
        named += (value for op in ops for value in op.defined_values if value.type in self._queue_types)
        passed: dict[Value, list[Value]] = {}
        for call, callees in calls.items():
            for callee in callees:
                for parameter, argument in zip(_parameters(callee)[::-1], call.operands[::-1]):
                    passed.setdefault(parameter, []).append(argument)
        return list(reachable(named, lambda value: passed.get(value, ())))

    def variables(self, function: Op) -> list[Value]:
        if function not in self._variables:
            ops = self._ops[function]
            values = [value for op in (function, *ops) for value in op.defined_values]
            values += (value for op in ops if op in self.of for value in self.of[op].values)
            values += (queue for op in (function, *ops) for queue in self._implicit.get(op, ()))
            flags = [self.flags[value] for value in dict.fromkeys(values) if value in self.flags]
            depth = max(map(self.depth, ops))
            self._variables[function] = [self.watched, *self.outer[:depth], *self.touched[:depth], *flags]
        return self._variables[function]

    def _travels(self, queue: Value) -> bool:
        """Whether it takes its flag along an edge. A tag does not, since its waits are counted by name."""
        return queue in self.flags and not queue.type.is_memref

    def passed(self, function: Op, arguments: Sequence[Value], call: Op | None = None) -> list[Value]:
        """What goes into a function beside these arguments. With a `call`, by the names that it has there."""
        queues = [given for given, name in zip(arguments, _parameters(function)) if name in self.flags]
        return [self.watched, *(self.flags[q] for q in (*queues, *self._implicit[call or function]))]

    def returned(
        self, function: Op, arguments: Sequence[Value], results: Sequence[Value], call: Op | None = None
    ) -> list[Value]:
        """What comes out of it beside these results."""
        queues = (value for value in results if value.type in self._queue_types)
        return [*self.passed(function, arguments, call), *(self.flags[queue] for queue in queues)]

    def is_returned(self, result: Value, function: Op) -> bool:
        """Whether the function gives this result of a call its flag."""
        return function in self.functions and result.type in self._queue_types

    def threaded(self, function: Op, items: Items) -> Items:
        """The function's graph, in which every edge passes the variables on."""
        variables, nodes = self.variables(function), list(_nodes(items))
        for node in nodes:
            if node.edges and node.end.regions and node.end in self.of and self.of[node.end].starts:
                self.starting[node] = node.end
                self.tasks.add(node.end)
            for i, edge in enumerate(node.edges):
                sent = {
                    self.flags[name]: self.flags[value] if value and self._travels(value) else self.never
                    for name, value in zip(edge.target.parameters, edge.values)
                    if name in self.flags
                }
                node.edges[i] = edge._replace(values=[*edge.values, *(sent.get(v, v) for v in variables)])
        for node in nodes:
            node.parameters = [*node.parameters, *variables]
        return self._with_new_loops(items)

    def _with_new_loops(self, items: Items) -> Items:
        return [
            FlowLoop(item.headers, self._with_new_loops(item.items), item.live_out, self._contracts)
            if isinstance(item, FlowLoop)
            else item
            for item in items
        ]


def _parameters(function: Op) -> Sequence[Value]:
    return function.regions[0].blocks[0].args


def _nodes(items: Items) -> Iterator[FlowNode]:
    for item in items:
        yield from _nodes(item.items) if isinstance(item, FlowLoop) else (item,)
