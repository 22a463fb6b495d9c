"""The order of the blocks of one region, and of the nodes of other graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from memlab.ir.nodes import Block, Region

Node = TypeVar("Node")


def postorder(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """All that the starts lead to, each after its successors as far as cycles allow."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(starts))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(successors(node))))
                break
        else:
            if (done := stack.pop()[0]) is not None:
                order.append(done)
    return order


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each after all its predecessors but those on a back edge."""
    if len(region.blocks) < 2:
        return list(region.blocks)
    return postorder(region.blocks[:1], lambda block: reversed(block.successors))[::-1]


def has_cycle(order: list[Block]) -> bool:
    """Whether blocks in reverse postorder have a back edge."""
    rank = {block: i for i, block in enumerate(order)}
    return any(rank[successor] <= rank[block] for block in order for successor in block.successors)
