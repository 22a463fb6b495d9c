"""The orderings of all the ops of a module."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memlab.ir import Op, Symbols, Value
from memlab.ir.symbols import has_body
from memlab.semantics.dialects.concurrent import nvgpu, omp, tasks
from memlab.semantics.flow import enclosing_function
from memlab.semantics.model import Contract, Effects, Role
from memlab.semantics.ordering import coroutines
from memlab.semantics.ordering.copy_groups import order_groups
from memlab.semantics.ordering.facts import Ordering, by_contract, by_handles
from memlab.semantics.ordering.openmp import TaskOrder
from memlab.semantics.ordering.queues import ImplicitQueues
from memlab.semantics.ordering.tags import Tags
from memlab.semantics.table import Contracts

# The GPU runtimes' functions that block for the stream in their one argument.
STREAM_WAITS = tuple(f"{runtime}StreamSynchronize" for runtime in ("mgpu", "cuda", "cu", "hip"))
_CALLS = ("func.call", "llvm.call")
_CAST = "builtin.unrealized_conversion_cast"
_MAY_WAIT = re.compile(r"(?i:sync|wait|barrier|finish|fence|join)")


class Orderings:
    """`of` has the ops that start, order or await work, and is empty for most modules.

    `coroutines` are the functions that are tasks, and `queues` those that no value names.
    """

    def __init__(self, root: Op, contracts: Contracts, symbols: Symbols) -> None:
        self.of: dict[Op, Ordering] = {}
        self.coroutines: set[Op] = set()
        self.queues = ImplicitQueues((), ())
        self._contracts, self._symbols = contracts, symbols
        ops = root.walk()
        names = {op.name for op in ops}
        in_use = [*filter(None, map(contracts.lookup, names)), *contracts.declared.values()]
        self._infers_from_tokens = not any(contract.orders for contract in contracts.declared.values())
        has_handles = any(c.handles != () for c in contracts.declared.values())
        if has_handles or omp.TASK in names or tasks.END in names or any(map(_orders, in_use)):
            self._decode(ops, names)

    @property
    def has_deferred_work(self) -> bool:
        return any(ordering.is_deferred for ordering in self.of.values())

    def first_waits(self, ops: Sequence[Op]) -> dict[Op, Op]:
        """For each of these ops whose work joins a queue, the next of them that awaits that queue."""
        waits: dict[Op, Op] = {}
        queued: dict[Value, list[Op]] = {}
        for op in filter(self.of.__contains__, ops):
            for queue in self.of[op].awaits:
                waits |= {work: op for work in queued.pop(queue, ()) if work not in waits}
            for queue in self.of[op].joins:
                queued.setdefault(queue, []).append(op)
        return waits

    def _decode(self, ops: Sequence[Op], names: set[str]) -> None:
        contracts = self._contracts
        queues = {
            value
            for op in ops
            if _orders((effects := contracts.effects(op)).contract)
            for value in by_contract(op, effects).joins
        }
        found = {op: self._ordering(op, contracts.effects(op), queues) for op in ops}
        self.of = {op: ordering for op, ordering in found.items() if any(ordering)}
        if any(v.op and v.op.name == _CAST for ordering in self.of.values() for v in ordering.values):
            # A cast gives a queue a second name, so no race across a wait is certain.
            self.of |= {op: o._replace(may_await=True) for op, o in self.of.items() if o.awaits}
        for function in (enclosing_function(op, contracts) for op in ops if op.name == tasks.END):
            if task := coroutines.task_of(function):
                self.of |= task
                self.coroutines.add(function)
        calls = [op for op in ops if contracts.effects(op).role is Role.CALL]
        functions = [op for op in ops if contracts.effects(op).role is Role.FUNCTION]
        callees = {op: f for op in calls if (f := self._symbols.callee(op)) and has_body(f)}
        if any(queue.type.is_memref for queue in queues):
            Tags(ops, self.of, callees, contracts).count_waits()
        launches = {op for op, callee in callees.items() if callee in self.coroutines}
        self.queues = ImplicitQueues(
            [op for op in calls if op in callees or not op.attr("callee")], functions, launches
        )
        if omp.TASK in names:
            TaskOrder(ops, self.queues, contracts).add_to(self.of)
        if nvgpu.WAIT in names:
            order_groups(ops, self.of, self.queues, contracts)
        if not any(ordering.values for ordering in self.of.values()):
            self.of = {}

    def _ordering(self, op: Op, effects: Effects, queues: set[Value]) -> Ordering:
        contracts = self._contracts
        callee = self._symbols.callee(op) if effects.role is Role.CALL else None
        if callee and has_body(callee):
            return Ordering()
        if _orders(effects.contract):
            return by_contract(op, effects)._replace(is_eager=tasks.EAGER in op.attributes)
        if callee and callee.symbol in STREAM_WAITS and len(op.operands) == 1:
            return Ordering(awaits=op.operands)
        if contracts.declared_keys(op, self._symbols) and op.name not in contracts.builtin.keys() - _CALLS:
            return self._of_declared(op, effects, queues) if effects.declared else Ordering()
        if effects.declared:
            return Ordering()
        takes_work = any(value.type.stands_for_work or value in queues for value in op.operands)
        return Ordering(may_await=takes_work or bool(_MAY_WAIT.search(op.attr("callee") or op.name)))

    def _of_declared(self, op: Op, effects: Effects, queues: set[Value]) -> Ordering:
        """Without ordering facts, an op that reads the tag of a transfer, and no element of it, is a wait."""
        if not self._infers_from_tokens:
            return Ordering()
        ordering = by_handles(op, effects)
        read = [op.operands[i] for i in effects.reads if not op.regions]
        return ordering._replace(awaits=[*ordering.awaits, *(value for value in read if value in queues)])


def _orders(contract: Contract) -> bool:
    return contract.orders or contract.lingers != ()
