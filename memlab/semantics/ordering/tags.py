"""Which waits on a DMA's tag cover its transfers. A wait ends one transfer, and nothing says which."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from memlab.ir import Op, Value, attributes
from memlab.ir.graphs import reachable
from memlab.ir.symbols import is_private
from memlab.semantics.model import Role
from memlab.semantics.ordering.facts import Ordering
from memlab.semantics.table import Contracts

_MOST_EVENTS = 10_000
_DEEPEST_CALL = 50


class _Event(NamedTuple):
    """A start or a wait. `path` has the blocks around it, outermost first, as if calls were inlined."""

    op: Op
    is_start: bool
    path: tuple[Hashable, ...]
    runs_once: bool  # for each time that its function does
    element: Hashable  # of the tag, or None if that is no constant


class _Uncountable(Exception):
    """A tag may have two names, goes into a recursion or an indirect call, or has too many events."""


class Tags:
    def __init__(
        self, ops: Sequence[Op], orderings: dict[Op, Ordering], callees: Mapping[Op, Op], contracts: Contracts
    ) -> None:
        self._orderings, self._callees, self._contracts = orderings, callees, contracts
        self._users: defaultdict[Value, list[Op]] = defaultdict(list)
        self._arguments: defaultdict[Value, list[Value]] = defaultdict(list)  # of each parameter
        for op, ordering in orderings.items():
            joins, awaits = (list(map(self._viewed, tags)) for tags in (ordering.joins, ordering.awaits))
            orderings[op] = ordering._replace(joins=joins, awaits=awaits)
        for op in ops:
            if op in orderings or contracts.effects(op).role is Role.CALL:
                for value in dict.fromkeys(self._viewed(v) for v in op.operands if v.type.is_memref):
                    self._users[value].append(op)
            for argument, parameter in self._passed(op):
                self._arguments[parameter].append(self._viewed(argument))
        named = [v for o in orderings.values() for v in (*o.joins, *o.awaits) if v.type.is_memref]
        self._tags = dict.fromkeys(reachable(named, self._arguments.__getitem__))

    def count_waits(self) -> None:
        """Leave only those waits by which every transfer on their tag has had one, in every caller."""
        final, early = set[Op](), set[Op]()
        for tag in self._tags:
            if self._arguments[tag] and is_private(tag.block.region.op):
                continue
            try:
                events = self._events(tag, ())
                if len(self._tags) > 1 and any(e.is_start for e in events) and self._may_be_another(tag):
                    raise _Uncountable
            except _Uncountable:
                final.clear()
                break
            if not self._arguments[tag] or any(event.is_start for event in events):
                for event, is_final in zip(events, _are_final(events)):
                    (final if is_final else early).add(event.op)
        for op, ordering in self._orderings.items():
            others = [value for value in ordering.awaits if not value.type.is_memref]
            if len(others) < len(ordering.awaits) and (op in early or op not in final):
                self._orderings[op] = ordering._replace(awaits=others, may_await=True)

    def _viewed(self, tag: Value) -> Value:
        """The views of a tag are counted as one."""
        while tag.op and tag.type.is_memref and (views := dict(self._contracts.effects(tag.op).views)):
            if tag.index not in views:
                break
            tag = tag.op.operands[views[tag.index]]
        return tag

    def _may_be_another(self, tag: Value) -> bool:
        """Whether a select, branch, load or call gives it, so that it may also go by another name."""
        if tag.op:
            effects = self._contracts.effects(tag.op)
            return tag.index not in effects.fresh or effects.role is Role.CALL
        return (
            not tag.block.is_entry or self._contracts.effects(tag.block.region.op).role is not Role.FUNCTION
        )

    def _passed(self, op: Op) -> list[tuple[Value, Value]]:
        return (
            list(zip(op.operands, self._callees[op].regions[0].blocks[0].args)) if op in self._callees else []
        )

    def _events(self, tag: Value, calls: tuple[Op, ...]) -> list[_Event]:
        events = []
        for op in self._users[tag]:
            around = [outer for outer in op.ancestors() if outer.parent and self._is_within(outer, tag)]
            blocks = [outer.block for outer in (*reversed(around), op)]
            path = tuple((calls, None if block is tag.block else block) for block in blocks)
            once = all(self._contracts.effects(o).runs_one_region for o in around)
            once &= all(block is tag.block or block.is_entry for block in blocks)
            ordering = self._orderings.get(op, Ordering())
            if tag in ordering.joins or tag in ordering.awaits:
                events.append(_Event(op, tag in ordering.joins, path, once, self._element(op, tag)))
            parameters = [
                name for given, name in self._passed(op) if self._viewed(given) is tag and name in self._tags
            ]
            is_indirect = op not in self._orderings and op.attr("callee") is None
            if is_indirect or len(parameters) > 1 or op in calls or len(calls) > _DEEPEST_CALL:
                raise _Uncountable
            for inner in (event for name in parameters for event in self._events(name, (*calls, op))):
                is_straight = len(self._callees[op].regions[0].blocks) == 1
                inlined = (*path, *inner.path[is_straight:])
                events.append(inner._replace(path=inlined, runs_once=once and inner.runs_once))
            if calls and len(events) > _MOST_EVENTS:
                raise _Uncountable
        return events

    def _element(self, op: Op, tag: Value) -> Hashable:
        if (written := op.attr("tag_map") or attributes.entries(op.attributes).get("tag_map")) is not None:
            return written if written.startswith("affine_map<() ->") else None
        at = max(i for i, value in enumerate(op.operands) if self._viewed(value) is tag)
        indices = [v.op for v in op.operands[at + 1 :][: len(op.operands[at].type.shaped.shape or ())]]
        known = tuple(i.attr("value") for i in indices if i and i.name == "arith.constant")
        return known if op.dialect == "memref" and len(known) == len(indices) else None

    def _is_within(self, op: Op, tag: Value) -> bool:
        return tag.block.region.encloses(op.block.region)


def _are_final(events: Sequence[_Event]) -> list[bool]:
    starts = [event for event in events if event.is_start]
    waits = Counter(event.path for event in events if not event.is_start)
    started, awaited = ({e.element for e in events if e.is_start is side} for side in (True, False))
    if None not in started | awaited and not awaited <= started:
        return [False] * len(events)
    if len(starts) == 1:
        start, at = starts[0], events.index(starts[0])
        is_each_awaited = all(_covers(start, path) and count == 1 for path, count in waits.items())
        if start.runs_once or is_each_awaited:
            return [i > at and _covers(start, event.path) for i, event in enumerate(events)]
    if Counter(event.path for event in starts) != waits:
        return [False] * len(events)
    found, under_way = [], 0
    for event in events:
        under_way = under_way + 1 if event.is_start else max(under_way - 1, 0)
        found.append(not under_way)
    return found


def _covers(start: _Event, path: tuple[Hashable, ...]) -> bool:
    """Whether a wait lies within the block of the start. A start that runs once is awaited wherever it is."""
    return start.runs_once or path[: len(start.path)] == start.path
