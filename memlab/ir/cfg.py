"""The order of the blocks of one region."""

from __future__ import annotations

from memlab.ir.nodes import Block, Region


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each after all its predecessors but those on a back edge."""
    if len(region.blocks) < 2:
        return list(region.blocks)
    entry = region.blocks[0]
    order, seen = [], {entry}
    stack = [(entry, reversed(entry.successors))]
    while stack:
        successors = stack[-1][1]
        successor = next((s for s in successors if s not in seen), None)
        if successor is None:
            order.append(stack.pop()[0])
        else:
            seen.add(successor)
            stack.append((successor, reversed(successor.successors)))
    return order[::-1]


def has_cycle(order: list[Block]) -> bool:
    """Whether blocks in reverse postorder have a back edge."""
    rank = {block: i for i, block in enumerate(order)}
    return any(rank[successor] <= rank[block] for block in order for successor in block.successors)
