"""Finds, for each buffer value, the earliest value that is certainly the same allocation."""

from __future__ import annotations

from heapq import heappop, heappush

from memlab.analysis.flow import Flow
from memlab.ir import Value

_EXACT = frozenset(("view", "select", "branch", "yield", "call"))


def find_roots(flow: Flow) -> dict[Value, Value]:
    """Views lead to their source, and a merge to what all its inputs lead to. Values left out are roots.

    The search is optimistic, so a loop that yields its own argument is seen through. A value's root is
    always in scope where the value is.
    """
    sources = flow.sources
    derived = [
        value
        for value, edges in sources.items()
        if value not in flow.entries and value.type.is_buffer and all(edge.kind in _EXACT for edge in edges)
    ]
    roots: dict[Value, Value | None] = dict.fromkeys(derived)
    # Sources go first, so that a change does not ripple down a chain once for each of its links.
    rank = {value: i for i, value in enumerate(flow.order)}
    pending, queued = sorted(rank[value] for value in derived), set(derived)
    while pending:
        value = flow.order[heappop(pending)]
        queued.discard(value)
        edges = sources[value]
        inputs = {root for edge in edges if (root := roots.get(edge.source, edge.source)) is not None}
        if not inputs or roots[value] is value:
            continue
        root = inputs.pop()
        if inputs or (edges[0].kind == "yield" and not root.block.region.encloses(value.block.region)):
            root = value
        if roots[value] is not root:
            roots[value] = root
            for edge in flow.targets.get(value, ()):
                if edge.target in roots and edge.target not in queued:
                    queued.add(edge.target)
                    heappush(pending, rank[edge.target])
    return {value: root for value, root in roots.items() if root is not None and root is not value}
