"""Decides, before planning, which allocations the pass manages and what each function's boundary promises."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from itertools import pairwise
from typing import Literal

from memlab.analysis import Analysis
from memlab.analysis.flow import reach
from memlab.analysis.summaries import BORROWED
from memlab.ir import Op, Value
from memlab.ir.symbols import is_private
from memlab.passes.deallocation.ownership.needs import Gaps, returned_kinds
from memlab.passes.deallocation.ownership.shared_bodies import share_bodies_where_clones_show
from memlab.passes.deallocation.ownership.tensors import copy_escaping_tensors
from memlab.passes.framework.context import PassContext
from memlab.semantics import HEAP, MANUAL, STACK, Role


class Scope:
    def __init__(self, context: PassContext, mode: Literal[True, False, "auto"]) -> None:
        self.context = context
        self.analysis = context.analysis
        self.dynamic: set[Op] = set()  # functions that tell their callers which results they own
        self.enforced: set[Op] = set()  # functions on which the ABI is enforced, by clones or assertions
        self.trusts_guards = False  # a guarded free in the input is taken to run whenever its buffer is owned
        # For each of the input's frees and the ops around it: the owners whose flags it may clear.
        self.followed: dict[Op, dict[Value, None]] = {}
        self.dropped_frees: dict[Op, None] = {}
        # The allocating ops and calls to manage, when the input's own frees take care of the others.
        self.managed: set[Op] | None = None
        self._mode = mode

    @property
    def input_has_frees(self) -> bool:
        return self.managed is not None

    @property
    def functions(self) -> list[Op]:
        return [f for f in self.analysis.calls.callees_first if self.context.only in (None, f.symbol)]

    @property
    def allocators(self) -> list[str]:
        """Those with an op that frees, and those of resources, for which a missing one is refused."""
        contracts = self.context.contracts
        entries = (es for f in self.functions for es in self.analysis.flow(f).entries.values())
        origins = [origin for each in entries for origin in each]
        kinds = set(filter(contracts.freeing_op, {origin.kind for origin in origins}))
        resources = ((o.kind, o.value.op) for o in origins if o.value.type.is_resource)
        kinds.update(kind for kind, op in resources if op and kind == contracts.effects(op).allocator)
        return [HEAP, *sorted(kinds - BORROWED - {HEAP})]

    def shows_every_flag(self, function: Op, allocator: str) -> bool:
        """Whether each buffer result gets a flag, needed or not, as with MLIR's dynamic ownership."""
        return self._mode is True and allocator == HEAP and function in self.dynamic and self.managed is None

    def manages(self, op: Op) -> bool:
        return op.attr(MANUAL) is None and (self.managed is None or op in self.managed)

    def manages_result(self, call: Op, callee: Op | None, position: int) -> bool:
        if self.managed is None or call in self.managed or callee in self.enforced:
            return True
        return self._returns_managed(callee, position) if callee else call.attr("callee") is None

    def may_manage(self, op: Op) -> bool:
        callee = self.analysis.calls.callee.get(op)
        if callee is None:
            return self.manages(op)
        return any(self.manages_result(op, callee, i) for i in range(len(op.results)))

    def always_frees(self, op: Op) -> bool:
        """Whether an op that may free a buffer does so every time that it runs."""
        callee = self.analysis.calls.callee.get(op)
        if callee is None:
            return op not in self.analysis.calls.targets
        origins, entry = self.analysis.origins(callee), callee.regions[0].blocks[0]
        return all(
            free.block is entry and origins.root(value).owner is entry and self._is_plain_free(free)
            for free, value in origins.flow.freed
            if origins.outside_origins(value)
        )

    def _is_plain_free(self, op: Op) -> bool:
        return self.context.contracts.effects(op).role is Role.PLAIN

    def follow_frees(self, doubtful: Mapping[Op, Iterable[Value]]) -> bool:
        """Track with flags whether these ops free these owners. Return whether any pair is new."""
        is_new = False
        for free, owners in doubtful.items():
            for owner in owners:
                for op in (free, *free.ancestors()):
                    if owner in self.followed.setdefault(op, {}):
                        break
                    self.followed[op][owner], is_new = None, True
                    if op is owner.block.region.op:
                        break
        return is_new

    def take_over_frees(self, doubtful: Container[Op]) -> None:
        """Drop all frees of the buffers that these ops may free, in every function, and manage those."""
        flows = [self.analysis.flow(function) for function in self.functions]
        pairs = [edge[:2] for flow in flows for edges in flow.sources.values() for edge in edges]
        for call, callee in self.analysis.calls.callee.items():
            pairs += zip(call.operands, callee.regions[0].blocks[0].args)
            for end in self.analysis.flow(callee).returns:
                pairs += zip(end.operands, call.results)
        freed = [use for flow in flows for use in flow.freed]
        # An op that is dropped frees none of its buffers.
        for op in filter(self._only_frees, {op: None for op, _ in freed}):
            pairs += pairwise(v for v in op.operands if v.type.is_buffer)
        neighbours: dict[Value, list[Value]] = {}
        for a, b in pairs:
            if a.type.is_buffer and b.type.is_buffer:
                neighbours.setdefault(a, []).append(b)
                neighbours.setdefault(b, []).append(a)
        related = set(reach((v for op, v in freed if op in doubtful), lambda v: neighbours.get(v, ())))
        if any(value.op and value.op.attr(MANUAL) is not None for value in related):
            return  # nothing would make up for its frees
        self.dropped_frees = {op: None for op, value in freed if value in related and self._only_frees(op)}
        self._manage(value.op for flow in flows for value in flow.entries if value in related and value.op)
        self.analysis = Analysis(
            self.context.module, self.context.contracts, self.analysis.cloning, self.dropped_frees
        )

    def _only_frees(self, op: Op) -> bool:
        effects = self.context.contracts.effects(op)
        is_plain = effects.role is Role.PLAIN and not (effects.reads or effects.writes)
        return (
            (is_plain or effects.role is Role.CONDITIONAL_FREE) and not op.results and op.attr(MANUAL) is None
        )

    def _manage(self, sites: Iterable[Op]) -> None:
        if self.managed is not None:
            self.managed.update(sites)

    def _returns_managed(self, function: Op, position: int) -> bool:
        returned = [op.operands[position] for op in self.analysis.flow(function).returns]
        return any(map(self.manages, self._sites_behind(function, returned)))

    def _sites_behind(self, function: Op, values: Iterable[Value]) -> list[Op]:
        """The allocating ops and calls that these values may come from, within callees too."""
        sites: list[Op] = []
        pending, seen = [(function, list(values))], set()
        for function, values in pending:
            flow = self.analysis.flow(function)
            for value in flow.resolve_all_reverse(values):
                if value.op and any(origin.is_local for origin in flow.entries.get(value, ())):
                    sites.append(value.op)
                    callee = self.analysis.calls.callee.get(value.op)
                    if callee and (callee, value.index) not in seen:
                        seen.add((callee, value.index))
                        returns = self.analysis.flow(callee).returns
                        pending.append((callee, [op.operands[value.index] for op in returns]))
        return sites

    def decide_boundaries(self, borrowed_returns: set[Op] | None, shared: set[Op]) -> None:
        """Decide which functions return ownership indicators, and on which the ABI is enforced."""
        calls, only = self.analysis.calls, self.context.only
        self.dynamic, self.enforced = set(shared), set()
        for function in reversed(self.functions):
            kinds = returned_kinds(self.analysis.flow(function))
            if not kinds or function in shared:
                continue
            is_called = function in calls.calls_of
            returned = [value for op in self.analysis.flow(function).returns for value in op.operands]
            cannot_clone = any(value.type.is_resource for value in returned)
            wanted = self._mode is True or ((self._mode == "auto" or cannot_clone) and is_called)
            # A function's stack is gone when it returns, so that has to be cloned.
            if wanted and not only and STACK not in kinds and calls.is_internal(function):
                self.dynamic.add(function)
            # One that nobody calls is an entry point, and obeys the ABI whatever its signature.
            if kinds & BORROWED and not (is_called and function in self.dynamic):
                sites = [] if borrowed_returns is None else self._sites_behind(function, returned)
                is_mixed = is_private(function) and is_called and any(map(self.manages, sites))
                if borrowed_returns is None or function in borrowed_returns or is_mixed:
                    self.enforced.add(function)
                    self._manage(sites)


def decide_scope(
    context: PassContext, gaps: Gaps | None, mode: Literal[True, False, "auto"], clones: bool
) -> Scope:
    scope, borrowed_returns = Scope(context, mode), None
    if gaps:
        ops = context.module.walk()
        scope.managed = {op for op in ops if op.id in gaps.leaking}
        borrowed_returns = {op for op in ops if op.id in gaps.borrowed_returns}
    if copy_escaping_tensors(context, scope.may_manage):
        context.commit()
        scope.analysis = context.analysis
    scope.decide_boundaries(borrowed_returns, set())
    if clones and (shared := share_bodies_where_clones_show(context, scope.enforced, scope.dynamic)):
        scope.analysis = context.analysis
        if borrowed_returns is not None:
            borrowed_returns.update(shared)  # the module no longer calls them, so they are entry points
        scope.decide_boundaries(borrowed_returns, set(shared.values()))
    # A function that is left alone is trusted to obey the ABI.
    trusted = {f for f in scope.analysis.calls.ops if context.only not in (None, f.symbol)}
    if cloning := (scope.enforced | trusted) & scope.analysis.calls.calls_of.keys():
        scope.analysis = Analysis(context.module, context.contracts, cloning)
    return scope
