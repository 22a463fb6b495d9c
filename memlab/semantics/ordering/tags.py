"""Which waits on a DMA's tag cover its transfers. A wait ends one transfer, and nothing says which."""

from __future__ import annotations

from collections import Counter

from memlab.ir import Block, Op, Value
from memlab.semantics.ordering.facts import Ordering


def count_waits(orderings: dict[Op, Ordering]) -> None:
    """Leave only those waits by which every transfer on their tag has had one. The others may cover some."""
    starts: dict[Value, list[Op]] = {}
    waits: dict[Value, list[Op]] = {}
    for op, ordering in orderings.items():
        for found, tags in ((starts, ordering.joins), (waits, ordering.awaits)):
            for tag in (value for value in tags if value.type.is_memref):
                found.setdefault(tag, []).append(op)
    position = {op: number for number, op in enumerate(orderings)}
    for tag, ops in waits.items():
        for op in set(ops) - _final_waits(starts.get(tag, []), ops, position):
            others = [value for value in orderings[op].awaits if value is not tag]
            orderings[op] = orderings[op]._replace(awaits=others, may_await=True)


def _final_waits(starts: list[Op], waits: list[Op], position: dict[Op, int]) -> set[Op]:
    if len(starts) == 1:
        return {op for op in waits if position[op] > position[starts[0]] and _is_within(op, starts[0].block)}
    if Counter(op.block for op in starts) != Counter(op.block for op in waits):
        return set()
    found, under_way, started = set(), 0, set(starts)
    for op in sorted([*starts, *waits], key=position.__getitem__):
        under_way = under_way + 1 if op in started else max(under_way - 1, 0)
        if not under_way:
            found.add(op)
    return found


def _is_within(op: Op, block: Block) -> bool:
    """Whether the block holds the op. What an entry block starts may also be awaited in a later block."""
    blocks = [outer.block for outer in (op, *op.ancestors()) if outer.parent]
    return block in blocks or (block.is_entry and any(other.region is block.region for other in blocks))
