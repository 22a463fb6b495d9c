"""Whether two values of one function are the same allocation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from memlab.analysis.alias_reasons import how_shared
from memlab.analysis.flow import UNKNOWN, Flow, Origin, reach
from memlab.analysis.roots import find_roots
from memlab.ir import Block, Op, Value

# A value with more local origins than this is described by its alias class, which keeps the work linear.
_MOST_LOCAL_ORIGINS = 32
_EMPTY: frozenset[Value] = frozenset()
OUTSIDE = "outside"  # the key of all memory that the function did not allocate

_REASONS = {
    "same": "{a} and {b} are both {root}, or views of it",
    "same-global": "{a} and {b} are both the global {root}",
    "fresh": "{root} is allocated after {other} has its value, so it is a new buffer",
    "disjoint": "{a} and {b} have no origin in common",
    "many": "{a} and {b} may come from too many allocations to tell them apart",
    "outside": "{a} and {b} may both come from outside the function, where the caller may have made them one",
}


class Answer(NamedTuple):
    """`same` is True, False, or None for unknown."""

    same: bool | None
    rule: str
    a: Value
    b: Value
    root: object = None
    other: object = None
    flow: Flow | None = None  # from which the reason for a shared origin is worked out, if it is asked for

    @property
    def verdict(self) -> str:
        return {True: "yes", False: "no", None: "unknown"}[self.same]

    @property
    def reason(self) -> str:
        if self.flow and isinstance(self.root, Value):
            return how_shared(self.flow, self.a, self.b, self.root)
        return _REASONS[self.rule].format(**self._asdict())

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def __bool__(self) -> bool:
        raise TypeError("the answer may be unknown: use .same or .verdict")


class _Sets(NamedTuple):
    local: frozenset[Value] | None  # None: too many
    outside: frozenset[Origin]


_NO_SETS = _Sets(_EMPTY, frozenset())


class Origins:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.roots = find_roots(flow)
        self._positions: dict[Block, dict[Op, int]] = {}
        self._keys: dict[Value, frozenset[Hashable]] = {}

    def root(self, value: Value) -> Value:
        """The earliest value that is certainly the same allocation."""
        return self.roots.get(value, value)

    def same_allocation(self, a: Value, b: Value) -> Answer:
        """Whether the values, as they are at a point where both are in scope, share their allocation."""
        root_a, root_b = self.root(a), self.root(b)
        if root_a is root_b:
            return Answer(True, "same", a, b, root_a)
        if (symbol := self._global_of(root_a)) and symbol == self._global_of(root_b):
            return Answer(True, "same-global", a, b, symbol)
        for fresh, other in ((root_a, root_b), (root_b, root_a)):
            if self.is_allocation(fresh) and self._is_defined_before(other, fresh):
                return Answer(False, "fresh", a, b, fresh, other)
        sets_a, sets_b = self._sets.get(a, _NO_SETS), self._sets.get(b, _NO_SETS)
        if sets_a.local is None or sets_b.local is None:
            if self.local_keys(a) & self.local_keys(b):
                return Answer(None, "many", a, b)
        elif shared := sets_a.local & sets_b.local:
            return Answer(None, "shared", a, b, min(shared, key=lambda value: value.id), flow=self.flow)
        if lent := [origin.value for origin in sets_a.outside & sets_b.outside]:
            return Answer(None, "shared", a, b, min(lent, key=lambda value: value.id), flow=self.flow)
        if _may_meet(sets_a.outside, sets_b.outside) or self.is_opaque(a) or self.is_opaque(b):
            return Answer(None, "outside", a, b)
        return Answer(False, "disjoint", a, b)

    def is_allocation(self, value: Value) -> bool:
        """Whether the value is a new buffer each time its op runs."""
        entries = self.flow.entries.get(value)
        return bool(entries) and value not in self.flow.sources and all(o.is_local for o in entries or ())

    def outside_origins(self, value: Value) -> frozenset[Origin]:
        return self._sets.get(value, _NO_SETS).outside

    def local_keys(self, value: Value) -> frozenset[Hashable]:
        """Return alias keys: two values that may be one local allocation have one in common."""
        keys = self._keys.get(value)
        if keys is None:
            local, classes = self._sets.get(value, _NO_SETS).local, self._classes
            members = (value,) if local is None else local
            keys = self._keys[value] = frozenset([classes.get(v, v) for v in members])
        return keys

    def keys(self, value: Value) -> frozenset[Hashable]:
        """Return alias keys: two values that may be one allocation, of any kind, have one in common."""
        keys = self.local_keys(value)
        return keys | {OUTSIDE} if self.outside_origins(value) else keys

    @cached_property
    def escaped_keys(self) -> frozenset[Hashable]:
        """The keys of buffers that are stored somewhere, whose uses can therefore not be listed."""
        return frozenset(key for _, value in self.flow.captured for key in self.keys(value))

    @cached_property
    def shifted(self) -> set[Value]:
        """Values whose aligned pointer may differ from that of their allocation."""
        return set(self._downstream(self.flow.shifting))

    def is_plain_allocation(self, value: Value) -> bool:
        """Whether the value is surely no view, if it is a local allocation at all."""
        return value not in self._views

    @cached_property
    def _views(self) -> set[Value]:
        flow = self.flow
        starts = [value for value, edges in flow.sources.items() if edges[0].kind == "view"]
        starts += [value for value in flow.entries if value.op and flow.is_call(value.op)]
        return set(self._downstream(value for value in starts if self.local_keys(value)))

    def _downstream(self, starts: Iterable[Value]) -> list[Value]:
        return reach(starts, lambda value: (edge.target for edge in self.flow.targets.get(value, ())))

    def is_opaque(self, value: Value) -> bool:
        """Whether the value may come from an op without a contract, and so may be anything."""
        return any(origin.kind == UNKNOWN for origin in self.outside_origins(value))

    def _global_of(self, root: Value) -> str:
        entries = self.flow.entries.get(root, ())
        return entries[0].symbol if len(entries) == 1 and root not in self.flow.sources else ""

    def _is_defined_before(self, earlier: Value, later: Value) -> bool:
        op = later.op
        assert op is not None
        home = earlier.block
        for outer in (op, *op.ancestors()):
            if outer is self.flow.function:
                break
            if outer.block is home:
                if home not in self._positions:
                    self._positions[home] = {inner: i for i, inner in enumerate(home.ops)}
                order = self._positions[home]
                return earlier.op is None or order[earlier.op] < order[outer]
            if outer.block.region is home.region:
                return home.is_entry
        return False

    @cached_property
    def _sets(self) -> dict[Value, _Sets]:
        flow = self.flow
        sets = {
            value: _Sets(
                frozenset([value]) if any(o.is_local for o in entries) else _EMPTY,
                frozenset([o for o in entries if not o.is_local]),
            )
            for value, entries in flow.entries.items()
        }
        order = flow.order
        rank = {value: i for i, value in enumerate(order)}
        pending = [i for i, value in enumerate(order) if value in flow.sources]
        queued = set(pending)
        while pending:
            index = heappop(pending)
            queued.discard(index)
            value = order[index]
            before = joined = sets.get(value, _NO_SETS)
            for edge in flow.sources[value]:
                joined = _join(joined, sets.get(edge.source, _NO_SETS))
            if joined != before:
                sets[value] = joined
                for edge in flow.targets.get(value, ()):
                    if rank[edge.target] not in queued:
                        queued.add(rank[edge.target])
                        heappush(pending, rank[edge.target])
        return sets

    @cached_property
    def _classes(self) -> dict[Value, Value]:
        """Joins each value that has too many origins with all of them."""
        neighbours: dict[Value, list[Value]] = {}
        for value, sets in self._sets.items():
            if sets.local is None:
                for edge in self.flow.sources[value]:
                    local = self._sets.get(edge.source, _NO_SETS).local
                    for other in (edge.source,) if local is None else local:
                        neighbours.setdefault(value, []).append(other)
                        neighbours.setdefault(other, []).append(value)
        classes: dict[Value, Value] = {}
        for value in neighbours:
            if value not in classes:
                classes.update(dict.fromkeys(reach([value], neighbours.__getitem__), value))
        return classes


def _join(a: _Sets, b: _Sets) -> _Sets:
    if a is _NO_SETS or a is b:
        return b
    local = None if a.local is None or b.local is None else a.local | b.local
    outside = a.outside if b.outside <= a.outside else a.outside | b.outside
    return _Sets(local if local is not None and len(local) <= _MOST_LOCAL_ORIGINS else None, outside)


def _may_meet(a: frozenset[Origin], b: frozenset[Origin]) -> bool:
    """Only globals of different names are surely different."""
    if not a or not b:
        return False
    if any(not origin.symbol for origin in (*a, *b)):
        return True
    return not {origin.symbol for origin in a}.isdisjoint(origin.symbol for origin in b)
