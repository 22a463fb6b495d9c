"""Decodes a `bufferization.dealloc`, and emits the plain frees that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from memlab.analysis import Origins
from memlab.ir import Op, Value
from memlab.passes.framework.builder import Builder
from memlab.passes.framework.flags import FALSE, TRUE, Flag, any_of, equal, flag_of

Entry = tuple[Value, Flag]


def parts_of(op: Op, current: Callable[[Value], Value]) -> tuple[list[Entry], list[Value]]:
    """The buffers with their conditions, and the retained values."""
    count = (len(op.operands) - len(op.results)) // 2
    buffers, conditions = op.operands[:count], op.operands[count : 2 * count]
    return [(b, flag_of(current(c))) for b, c in zip(buffers, conditions)], op.operands[2 * count :]


class AliasIndex:
    """Finds which of many buffers may be the same as a given one, without asking about each."""

    def __init__(self, origins: Callable[[], Origins], buffers: Sequence[Value]) -> None:
        self._origins = origins
        self._buffers = buffers
        self._by_key: dict[Hashable, list[int]] = {}
        self._opaque = [i for i, buffer in enumerate(buffers) if origins().is_opaque(buffer)]
        for i, buffer in enumerate(buffers):
            for key in origins().keys(buffer):
                self._by_key.setdefault(key, []).append(i)

    def matches(self, buffer: Value) -> dict[int, bool | None]:
        """True for each position that is the same allocation, None for each that may be."""
        if not self._buffers:
            return {}
        origins = self._origins()
        candidates = {*self._opaque, *(i for key in origins.keys(buffer) for i in self._by_key.get(key, ()))}
        every = range(len(self._buffers)) if origins.is_opaque(buffer) else sorted(candidates)
        answers = ((i, origins.same_allocation(buffer, self._buffers[i]).same) for i in every)
        return {i: same for i, same in answers if same is not False}


def emit_frees(
    build: Builder,
    entries: Sequence[Entry],
    retained: Sequence[Value],
    origins: Callable[[], Origins],
    address: Callable[[Builder, Value], Value],
    allocator: str,
) -> list[Flag]:
    """Free each allocation once if a condition of it holds and it is not retained. Returns what is retained.

    Pointers are compared inline, and only where the origins leave the answer open.
    """
    addresses: dict[Value, Value] = {}

    def same(a: Value, b: Value, known: bool | None) -> Flag:
        if known:
            return TRUE
        for buffer in (a, b):
            if buffer not in addresses:
                addresses[buffer] = address(build, buffer)
        return equal(addresses[a], addresses[b])

    entries = [entry for entry in entries if entry[1] is not FALSE]
    among_retained = AliasIndex(origins, retained)
    among_entries = AliasIndex(origins, [buffer for buffer, _ in entries] if len(entries) > 1 else [])
    kept: list[list[Flag]] = [[] for _ in retained]
    frees = []
    for i, (buffer, condition) in enumerate(entries):
        reasons_to_stay = []
        for j, known in among_retained.matches(buffer).items():
            reasons_to_stay.append(same(buffer, retained[j], known))
            kept[j].append(condition & reasons_to_stay[-1])
        for j, known in among_entries.matches(buffer).items():
            if j < i:
                reasons_to_stay.append(entries[j][1] & same(buffer, entries[j][0], known))
        frees.append((buffer, condition & ~any_of(reasons_to_stay)))
    for buffer, condition in frees:
        build.free_if(condition, buffer, allocator)
    return [any_of(flags) for flags in kept]
