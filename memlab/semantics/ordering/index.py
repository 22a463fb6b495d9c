"""The orderings of all the ops of a module."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memlab.ir import Op, Symbols, Value
from memlab.ir.symbols import has_body
from memlab.semantics.dialects.concurrent import nvgpu, omp, tasks
from memlab.semantics.flow import enclosing_function
from memlab.semantics.model import Contract, Effects, Role
from memlab.semantics.ordering import coroutines, openmp, tags
from memlab.semantics.ordering.facts import Ordering, by_contract, by_handles
from memlab.semantics.table import Contracts

# The GPU runtimes' functions that block for the stream in their one argument.
STREAM_WAITS = tuple(f"{runtime}StreamSynchronize" for runtime in ("mgpu", "cuda", "cu", "hip"))
_CALLS = ("func.call", "llvm.call")
_MAY_WAIT = re.compile(r"(?i:sync|wait|barrier|finish|fence|join)")


class Orderings:
    """`of` has the ops that start, order or await work, and is empty for most modules.

    `coroutines` are the functions that are tasks.
    """

    def __init__(self, root: Op, contracts: Contracts, symbols: Symbols) -> None:
        self.of: dict[Op, Ordering] = {}
        self.coroutines: set[Op] = set()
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
        tags.count_waits(self.of)
        if omp.TASK in names:
            self.of |= openmp.task_orderings(ops, contracts)
        for function in (enclosing_function(op, contracts) for op in ops if op.name == tasks.END):
            if task := coroutines.task_of(function):
                self.of |= task
                self.coroutines.add(function)
        if not any(ordering.values for ordering in self.of.values()):
            self.of = {}

    def _ordering(self, op: Op, effects: Effects, queues: set[Value]) -> Ordering:
        contracts = self._contracts
        callee = self._symbols.callee(op) if effects.role is Role.CALL else None
        if callee and has_body(callee):
            return Ordering()
        if _orders(effects.contract):
            return by_contract(op, effects)._replace(may_await=op.name == nvgpu.WAIT)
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
