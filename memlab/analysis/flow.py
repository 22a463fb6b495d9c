"""View flow: which values of one function a buffer can pass between, whatever path is taken."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise, product
from typing import NamedTuple

from memlab.analysis.handles import derived_results, is_pointer, may_be_handle, stores_pointer
from memlab.ir import Block, Op, Value
from memlab.ir.graphs import postorder
from memlab.semantics import GLOBAL, MANUAL, Contracts, Effects, Role
from memlab.semantics.dialects.concurrent import omp, tasks
from memlab.semantics.flow import Channel, block_channels, region_channels
from memlab.semantics.table import handle_positions

ARGUMENT, MEMORY, UNKNOWN, MANUALLY_FREED = "argument", "memory", "unknown", "manual"


class Edge(NamedTuple):
    """`target` may be `source`. Kinds: view, select, branch, yield, call, memory, handle.

    A `clone` edge is the exception: it joins a buffer to its copy, for drawing only.
    """

    source: Value
    target: Value
    kind: str
    op: Op


class Origin(NamedTuple):
    """Where a buffer enters a function.

    `kind` is an allocator (heap, stack, gpu, global, ...), `manual` (an allocation that the user has
    marked as theirs to free), `argument`, `memory` (loaded) or `unknown`.
    """

    value: Value
    kind: str
    symbol: str = ""  # of a global

    @property
    def is_local(self) -> bool:
        """Whether the buffer is allocated during the function's run, so no caller knows of it."""
        return self.kind not in (ARGUMENT, GLOBAL, MEMORY, UNKNOWN)


class ResultSummary(NamedTuple):
    arguments: frozenset[int] = frozenset()  # that the result may be
    others: frozenset[tuple[str, str]] = frozenset()  # the kind and symbol of each other origin
    earlier_results: frozenset[int] = frozenset()  # that it may share a new allocation with
    shifted: bool = False
    is_buffer: bool = True  # else a handle

    @property
    def kinds(self) -> set[str]:
        return {kind for kind, _ in self.others} | ({ARGUMENT} if self.arguments else set())


class FunctionSummary(NamedTuple):
    """What callers need to know of a function's body."""

    results: Mapping[int, ResultSummary]
    captures: frozenset[int] = frozenset()
    frees: frozenset[int] = frozenset()
    moves_contents: bool = False  # it may store elsewhere the buffers that an argument holds
    stores_pointers: bool = False  # it may store an address that it is given
    is_partial: bool = False  # of an indirect call: its buffer results are left to the ABI
    defers: frozenset[int] = frozenset()  # the arguments that work may still use after the call


SummaryOf = Callable[[Op], FunctionSummary | None]  # of the function that a call reaches


class Flow:
    """A *handle* is a value that is no buffer but refers to one: a tensor, a raw pointer, an async token."""

    def __init__(self, function: Op, ops: Sequence[Op], contracts: Contracts, summary_of: SummaryOf) -> None:
        self.function = function
        self.ops = ops
        self.sources: dict[Value, list[Edge]] = {}
        self.targets: dict[Value, list[Edge]] = {}
        self.entries: dict[Value, list[Origin]] = {}
        self.clones: list[Edge] = []
        self.handles: set[Value] = set()
        self.shifting: list[Value] = []  # values whose aligned pointer may differ from their source's
        self.captured: list[tuple[Op, Value]] = []
        self.freed: list[tuple[Op, Value]] = []
        self.lingering: list[tuple[Op, Value]] = []
        self.deferred: list[
            tuple[Op, Value]
        ] = []  # what a task or a callee may use later, with no token here
        self.emptied: list[tuple[Op, Value]] = []  # buffers of buffers that are read other than by a load
        self.returns: list[Op] = []
        self.region_channels: dict[Op, list[Channel]] = {}
        self.block_channels: dict[Block, Channel] = {}
        self._contracts = contracts
        self._summary_of = summary_of
        self._loaded: list[Value] = []
        self._build(ops)

    def resolve(self, value: Value) -> list[Value]:
        """The value and all that it may flow into."""
        return reach([value], lambda v: (edge.target for edge in self.targets.get(v, ())))

    def resolve_reverse(self, value: Value) -> list[Value]:
        """The value and all that may flow into it."""
        return self.resolve_all_reverse([value])

    def resolve_all_reverse(self, values: Iterable[Value]) -> list[Value]:
        return reach(values, lambda v: (edge.source for edge in self.sources.get(v, ())))

    def origins(self, value: Value) -> list[Origin]:
        """Every place from which the value's buffer may come."""
        return [origin for v in self.resolve_reverse(value) for origin in self.entries.get(v, ())]

    def may_store_pointers(self, op: Op) -> bool:
        effects = self._contracts.effects(op)
        summary = self._summary_of(op) if effects.role is Role.CALL else None
        return summary.stores_pointers if summary else stores_pointer(op, effects)

    def is_access(self, op: Op) -> bool:
        return self._contracts.effects(op).contract.access is not None

    def is_call(self, op: Op) -> bool:
        return self._contracts.effects(op).role is Role.CALL

    @property
    def channels(self) -> Iterable[Channel]:
        return chain(self.block_channels.values(), *self.region_channels.values())

    @property
    def edges(self) -> list[Edge]:
        return [edge for edges in self.sources.values() for edge in edges] + self.clones

    @cached_property
    def order(self) -> list[Value]:
        """The values of the graph, each after its sources as far as cycles allow."""
        targets = self.targets
        order = postorder((*self.entries, *targets), lambda v: [e.target for e in targets.get(v, ())])
        return list(order)[::-1]

    def _link(self, source: Value, target: Value, kind: str, op: Op) -> None:
        edge = Edge(source, target, kind, op)
        self.sources.setdefault(target, []).append(edge)
        self.targets.setdefault(source, []).append(edge)

    def _enter(self, value: Value, kind: str, symbol: str = "") -> None:
        self.entries.setdefault(value, []).append(Origin(value, kind, symbol))

    def _build(self, ops: Sequence[Op]) -> None:
        for arg in self.function.regions[0].blocks[0].args:
            if arg.type.is_buffer:
                self._enter(arg, ARGUMENT)
        entry = self.function.regions[0].blocks[0]
        if entry.ops and entry.ops[-1].name == tasks.SUSPEND:
            self.deferred += [(entry.ops[-1], arg) for arg in entry.args]
        self._visit_blocks(self.function)
        effects_of = self._contracts.effects
        for op in ops:
            effects = effects_of(op)
            if effects.touches_buffers:
                self._visit(op, effects)
            if effects.role is Role.RETURN:
                self.returns.append(op)
            if op.regions:
                self._visit_regions(op, effects)
        if self.handles:
            self._follow_handles(ops)
        if self._loaded and self.captured:
            self._link_through_memory()

    def _visit(self, op: Op, effects: Effects) -> None:
        operands, results = op.operands, op.results
        if effects.role is Role.CALL and not effects.declared:
            self._visit_call(op, effects)
            return
        if effects.role is not Role.LOAD and effects.role is not Role.STORE:
            self._visit_containers(op, effects)
        self.lingering += [(op, operands[i]) for i in effects.lingers]
        for i in effects.fresh:
            is_named = effects.role is Role.GLOBAL
            kind = MANUALLY_FREED if op.attributes and op.attr(MANUAL) is not None else effects.allocator
            self._enter(results[i], kind, (op.attr("name") or "") if is_named else "")
        self._link_results(op, effects)
        if effects.captures or effects.frees:
            self.captured += [(op, operands[i]) for i in effects.captures]
            self.freed += [(op, operands[i]) for i in effects.frees]
        if effects.role is Role.CLONE:
            self.clones.append(Edge(operands[0], results[0], "clone", op))
        elif effects.role is Role.LOAD and results[0].type.is_buffer:
            self._enter(results[0], MEMORY)
            self._loaded.append(results[0])
        elif not effects.known:
            self.captured += [(op, value) for value in operands if value.type.is_buffer]
            for value in results:
                if value.type.is_buffer:
                    self._enter(value, UNKNOWN)

    def _link_results(self, op: Op, effects: Effects) -> None:
        operands, results = op.operands, op.results
        for result, operand in effects.views:
            self._link(operands[operand], results[result], "view", op)
            if effects.contract.shifts:
                self.shifting.append(results[result])
        for result, choices in effects.aliases:
            for operand in choices:
                self._link(operands[operand], results[result], "select", op)
        if effects.role is Role.REALLOC:  # a buffer that does not grow stays where it is
            self._link(operands[0], results[0], "select", op)
        for i in effects.handles:
            self._add_handle(results[i], [*operands, *results], op)

    def _add_handle(self, handle: Value, values: Iterable[Value], op: Op) -> None:
        for source in dict.fromkeys(values):
            if source.type.is_buffer:
                self.handles.add(handle)
                self._link(source, handle, "handle", op)

    def _visit_containers(self, op: Op, effects: Effects) -> None:
        """Record how an op such as a copy or a fill moves the buffers that a buffer of buffers holds."""
        operands = op.operands
        self.emptied += [(op, operands[i]) for i in effects.reads if _holds_buffers(operands[i])]
        for i in effects.writes:
            if _holds_buffers(operands[i]):
                self.captured += [(op, v) for v in operands if v.type is operands[i].type.shaped.element]

    def _visit_call(self, call: Op, effects: Effects) -> None:
        summary = self._summary_of(call)
        if summary is None or summary.is_partial:
            self._assume_abi(call, effects)
        if summary is None:
            return
        if summary.moves_contents:
            self.emptied += [(call, value) for value in call.operands if _holds_buffers(value)]
        arguments = call.operands[1:] if summary.is_partial else call.operands
        self.captured += [(call, arguments[i]) for i in sorted(summary.captures)]
        self.freed += [(call, arguments[i]) for i in sorted(summary.frees)]
        self.deferred += [(call, arguments[i]) for i in sorted(summary.defers)]
        for i, about in summary.results.items():
            result = call.results[i]
            if not result.type.is_buffer:
                self.handles.add(result)
            for kind, symbol in sorted(about.others):
                self._enter(result, kind, symbol)
                if kind == MEMORY:
                    self._loaded.append(result)
            for operand in sorted(about.arguments):
                self._link(arguments[operand], result, "call", call)
            for other in sorted(about.earlier_results):
                self._link(call.results[other], result, "call", call)
            if about.shifted:
                self.shifting.append(result)

    def _assume_abi(self, call: Op, effects: Effects) -> None:
        for result in call.results:
            if may_be_handle(result.type):
                self._add_handle(result, call.operands, call)
        # The ABI makes results the caller's, but does not make them distinct.
        for earlier, i in zip((None, *effects.fresh), effects.fresh):
            self._enter(call.results[i], effects.allocator)
            if earlier is not None:
                self._link(call.results[earlier], call.results[i], "call", call)

    def _visit_blocks(self, op: Op) -> None:
        for region in op.regions:
            if len(region.blocks) > 1:
                channels = block_channels(region)
                self.block_channels.update(channels)
                self._link_channels(channels.values(), "branch")

    def _visit_regions(self, op: Op, effects: Effects) -> None:
        self._visit_blocks(op)
        flow = effects.contract.regions
        if op.name == omp.TASK:
            self.deferred += [(op, v) for inner in op.walk() for v in inner.operands if v.type.is_buffer]
        if op.results and (flow is None or flow.kind == "body" or effects.contract.signals != ()):
            self._link_handles_of_regions(op, effects)
        if flow is None or flow.kind == "body":
            self._visit_body(op, effects)
        elif op.results or effects.touches_buffers or flow.kind in ("while", "graph"):
            self.region_channels[op] = region_channels(op, self._contracts)
            self._link_channels(self.region_channels[op], "yield")

    def _visit_body(self, op: Op, effects: Effects) -> None:
        """A body forwards no values: its buffer arguments count as loaded, and what it yields as stored."""
        for region in op.regions:
            for arg in region.blocks[0].args if region.blocks else ():
                if arg.type.is_buffer:
                    self._enter(arg, MEMORY)
                    self._loaded.append(arg)
            for end in (block.ops[-1] for block in region.blocks if block.ops and not block.successors):
                if end.operands and self._contracts.effects(end).role is Role.YIELD:
                    self.captured += [(end, value) for value in end.operands if value.type.is_buffer]

    def _link_handles_of_regions(self, op: Op, effects: Effects) -> None:
        """A handle or token of an op with regions refers to each outer buffer that they use."""
        if handles := handle_positions(effects.contract, op):
            inner = op.walk()[1:]
            local = {*inner, *(nested.block for nested in inner)}
            outer = [value for nested in inner for value in nested.operands if value.owner not in local]
            for i in handles:
                self._add_handle(op.results[i], outer, op)

    def _link_channels(self, channels: Iterable[Channel], kind: str) -> None:
        for channel in channels:
            for receiver, sender in product(channel.receivers, channel.senders):
                for source, target in zip(sender.values, receiver.values):
                    if target.type.is_buffer:
                        self._link(source, target, kind, sender.op)

    def _follow_handles(self, ops: Sequence[Op]) -> None:
        users: dict[Value, list[Op]] = {}
        for op in ops:
            for operand in op.operands:
                if not operand.type.is_buffer:
                    users.setdefault(operand, []).append(op)
        sent = self._forwarded_to()
        pending = [value for value in self.sources if value in self.handles]
        for handle in pending:
            derived = list(sent.get(handle, ()))
            for op in dict.fromkeys(users.get(handle, ())):
                is_stored = self.may_store_pointers(op) and (self.is_call(op) or op.operands[0] is handle)
                if is_stored and is_pointer(handle.type):
                    self.captured.append((op, handle))
                elif op not in self.region_channels:
                    derived += [(v, op) for v in derived_results(op, self._contracts.effects(op), handle)]
            for target, op in derived:
                self._link(handle, target, "handle", op)
                if not target.type.is_buffer and target not in self.handles:
                    self.handles.add(target)
                    pending.append(target)

    def _forwarded_to(self) -> dict[Value, list[tuple[Value, Op]]]:
        """Map each forwarded value to those that it arrives as, each with the op that sends it."""
        sent: dict[Value, list[tuple[Value, Op]]] = {}
        for channel in self.channels:
            for sender, receiver in product(channel.senders, channel.receivers):
                for source, target in zip(sender.values, receiver.values):
                    sent.setdefault(source, []).append((target, sender.op))
        return sent

    def _link_through_memory(self) -> None:
        """Any load may give any stored buffer. Chaining the loads keeps the edges linear in number."""
        first = self._loaded[0]
        for op, value in self.captured:
            if value.type.is_buffer:
                self._link(value, first, "memory", op)
        for earlier, later in pairwise(self._loaded):
            self._link(earlier, later, "memory", later.op or later.block.region.op)


def _holds_buffers(value: Value) -> bool:
    return value.type.is_memref and value.type.element.is_buffer


def reach(starts: Iterable[Value], neighbours: Callable[[Value], Iterable[Value]]) -> list[Value]:
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for value in found:
        for neighbour in neighbours(value):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found
