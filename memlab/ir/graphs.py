"""Graph algorithms for control-flow graphs, call graphs and the like, all on one depth-first search."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from memlab.ir.nodes import Block, Region

Node = TypeVar("Node")


def postorder(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> Iterator[Node]:
    """The nodes that the starts reach, each after its successors as far as cycles allow."""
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
                yield done


def components(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected components that the starts reach, each after those it reaches (Tarjan)."""
    found: list[list[Node]] = []
    stack: list[Node] = []
    low_link: dict[Node, float] = {}
    entered: dict[Node, tuple[int, list[Node]]] = {}

    def enter(node: Node) -> list[Node]:
        low_link[node] = len(stack)
        entered[node] = len(stack), list(successors(node))
        stack.append(node)
        return entered[node][1]

    for node in postorder(starts, enter):
        position, targets = entered.pop(node)
        low_link[node] = min([position, *map(low_link.__getitem__, targets)])
        if low_link[node] == position:
            found.append(stack[position:])
            del stack[position:]
            low_link.update(dict.fromkeys(found[-1], math.inf))
    return found


def reachable(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The nodes that the starts reach, in the order of their components."""
    return [node for group in components(starts, successors) for node in group]


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each after all its predecessors but those on a back edge."""
    if len(region.blocks) < 2:
        return list(region.blocks)
    return list(postorder(region.blocks[:1], lambda block: reversed(block.successors)))[::-1]


def has_cycle(order: list[Block]) -> bool:
    """Whether blocks in reverse postorder have a back edge."""
    rank = {block: i for i, block in enumerate(order)}
    return any(rank[successor] <= rank[block] for block in order for successor in block.successors)


class DisjointSets:
    """Classes of objects that are compared by identity. Each starts in a class of its own."""

    def __init__(self) -> None:
        self._leader: dict[Any, Any] = {}

    def find(self, member: Any) -> Any:
        """The member that names the class."""
        leader = self._leader
        while (above := leader.get(member, member)) is not member:
            leader[member] = leader.get(above, above)
            member = leader[member]
        return member

    def unite(self, a: Any, b: Any) -> None:
        a, b = self.find(a), self.find(b)
        if a is not b:
            self._leader[a] = b
