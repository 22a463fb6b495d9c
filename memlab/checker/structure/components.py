"""Strongly connected components: the loops of a control-flow graph, and the recursion in a call graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def components(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[list[T]]:
    """Those that the roots reach, each after all that it reaches."""
    found: list[list[T]] = []
    rank: dict[T, float] = {}
    open_vertices: list[T] = []
    for root in roots:
        if root in rank:
            continue
        rank[root] = 0
        open_vertices.append(root)
        stack = [(root, 0, iter(successors(root)))]
        while stack:
            vertex, position, rest = stack[-1]
            for successor in rest:
                if successor not in rank:
                    rank[successor] = len(open_vertices)
                    stack.append((successor, len(open_vertices), iter(successors(successor))))
                    open_vertices.append(successor)
                    break
                rank[vertex] = min(rank[vertex], rank[successor])
            else:
                stack.pop()
                if rank[vertex] == position:
                    found.append(open_vertices[position:])
                    del open_vertices[position:]
                    rank.update(dict.fromkeys(found[-1], float("inf")))
                else:
                    rank[stack[-1][0]] = min(rank[stack[-1][0]], rank[vertex])
    return found


def reachable(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    return [vertex for group in components(roots, successors) for vertex in group]
