"""The facts about one function that the walks through all its blocks share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set

from memlab.analysis import Liveness
from memlab.analysis.flow import MEMORY
from memlab.ir import Op, Value
from memlab.passes.deallocation.ownership.actions import Plan
from memlab.passes.deallocation.ownership.escapes import pin_stored_buffers
from memlab.passes.deallocation.ownership.scope import Scope
from memlab.passes.deallocation.ownership.state import Ledger, Loans, Merge, Owners
from memlab.passes.framework.flags import TRUE
from memlab.passes.framework.signatures import result_channel, result_types
from memlab.semantics.flow import Channel, Receiver, Sender


class FunctionFacts:
    def __init__(self, scope: Scope, function: Op, allocator: str, planned: dict[Op, Plan]) -> None:
        self.scope = scope
        self.allocator = allocator
        self.planned = planned
        self.plan = self.plan_of(function)
        self.effects = scope.context.contracts.effects
        self.origins = origins = scope.analysis.origins(function)
        self.flow = flow = origins.flow
        self.ledger = Ledger(origins.root, pin_stored_buffers(scope, origins, self.plan))
        self.frees: dict[Op, list[Value]] = {}
        for op, value in flow.freed:
            self.frees.setdefault(op, []).append(value)
        self.around_frees = self._with_ancestors(self.frees)
        self.relevant = self._with_ancestors(self._ops_that_matter())
        roots, handles = origins.roots, flow.handles
        self.liveness = Liveness(
            function,
            scope.context.contracts,
            lambda value: roots.get(value, value) if value.type.is_buffer or value in handles else None,
            scope.dropped_frees,
        )
        self._senders: dict[Channel, dict[tuple[Op, int | None], Sender]] = {}

    def plan_of(self, function: Op) -> Plan:
        if function not in self.planned:
            results = Merge(result_channel(function, self.scope.analysis), len(result_types(function)))
            if self.scope.shows_every_flag(function, self.allocator):
                results.assume_anything([i for i, t in enumerate(result_types(function)) if t.is_buffer])
            self.planned[function] = Plan(function, self.allocator, results)
        return self.planned[function]

    def _ops_that_matter(self) -> Iterable[Op]:
        flow, roots = self.flow, self.origins.roots
        for value in (*flow.entries, *flow.sources):
            if value not in roots:
                yield value.op or value.block.region.op
        yield from self.frees
        for op in self.scope.analysis.calls.ops[flow.function]:
            if op.successors or self.effects(op).contract.deallocate:
                yield op

    def _with_ancestors(self, ops: Iterable[Op]) -> set[Op]:
        found = {self.flow.function}
        for op in ops:
            while op not in found:
                found.add(op)
                op = op.block.region.op
        return found

    def captures(self, op: Op) -> Set[Value]:
        return self.liveness.captures.get(op, frozenset())

    def sender(self, channel: Channel, op: Op, successor: int | None) -> Sender:
        if channel not in self._senders:
            self._senders[channel] = {(sender.op, sender.successor): sender for sender in channel.senders}
        return self._senders[channel].get((op, successor)) or Sender(op, ())

    def arrivals(self, merge: Merge, receiver: Receiver, owners: Owners) -> list[Loans]:
        """Update `owners` with the ownership that arrives at a merge, and return what each value borrows."""
        if merge.carried:
            owners.update(self.plan.carried_flags(merge, receiver.owner))
        values, found = receiver.values, []
        for i, value in enumerate(values[: len(merge.owned)]):
            loans: Loans = dict.fromkeys(merge.outer[i])
            loans.update({values[peer]: None for peer in merge.peers[i] if merge.owned[peer] is not False})
            if merge.owned[i] is not False:
                owners[value] = TRUE if merge.owned[i] else self.plan.indicator(value)
                loans[value] = TRUE
            found.append(loans)
        return found

    def receive(self, merge: Merge, receiver: Receiver, owners: Owners) -> None:
        for value, loans in zip(receiver.values, self.arrivals(merge, receiver, owners)):
            if loans:
                self.ledger.lend(value, loans)

    def stored_loans(self, value: Value) -> Loans:
        """Return the owners that a loaded buffer borrows from: all that were stored in memory."""
        if self.ledger.pinned and any(origin.kind == MEMORY for origin in self.flow.entries.get(value, ())):
            return dict.fromkeys(filter(self.ledger.is_known, self.ledger.pinned))
        return {}

    def receive_loaded(self, values: Sequence[Value]) -> None:
        for value in values:
            if loans := self.stored_loans(value):
                self.ledger.lend(value, loans)
