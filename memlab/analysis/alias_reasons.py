"""Says in words how two buffer values can come to be one allocation."""

from __future__ import annotations

from memlab.analysis.flow import Edge, Flow
from memlab.ir import Value

_MOST_CONDITIONS = 3


def how_shared(flow: Flow, a: Value, b: Value, origin: Value) -> str:
    """Name the selects, branches and loop trips that take the allocation `origin` to both values."""
    ways = [_way(flow, origin, value) for value in (a, b)]
    # What both ways have in common does not decide whether the values meet, unless a loop repeats it.
    is_repeated = any(_is_back_edge(edge) for way in ways for edge in way)
    while not is_repeated and all(ways) and ways[0][0] == ways[1][0]:
        origin = ways[0][0].target
        ways = [way[1:] for way in ways]
    first, second = (_conditions(flow, way) for way in ways)
    if not first and not second:
        return f"{a!r} and {b!r} may both come from {origin!r}"
    if first and second:
        return (
            f"{a!r} may be {origin!r} if {first}, and so may {b!r} if {second}; "
            "origins do not tell whether both happen at once"
        )
    merged, other = (a, b) if first else (b, a)
    return f"{merged!r} may be the allocation of {other!r}, if {first or second}"


def _way(flow: Flow, start: Value, end: Value) -> list[Edge]:
    """A shortest chain of edges from `start` to `end`."""
    onwards: dict[Value, Edge | None] = {end: None}
    pending = [end]
    for value in pending:
        for edge in flow.sources.get(value, ()):
            if edge.source not in onwards:
                onwards[edge.source] = edge
                pending.append(edge.source)
    way = []
    while step := onwards[start]:
        way.append(step)
        start = step.target
    return way


def _conditions(flow: Flow, way: list[Edge]) -> str:
    merges = [edge for edge in way if len(flow.sources[edge.target]) > 1 or edge.target in flow.entries]
    # Entering a loop is no condition for what happens in its later iterations.
    carriers = {edge.target.block for edge in merges if _is_back_edge(edge)}
    merges = [edge for edge in merges if not (edge.op.regions and edge.target.block in carriers)]
    if len(merges) > _MOST_CONDITIONS:
        return f"{_condition(flow, merges[0])} and {len(merges) - 1} later merges pass it on"
    return " and ".join(_condition(flow, edge) for edge in merges)


def _is_back_edge(edge: Edge) -> bool:
    """Whether one iteration of a loop passes the buffer to the next."""
    return edge.kind == "yield" and edge.target.op is None and not edge.op.regions


def _condition(flow: Flow, edge: Edge) -> str:
    op, source = edge.op, repr(edge.source)
    if edge.kind == "yield":
        return _region_condition(flow, edge)
    if edge.kind == "branch":
        return f"the branch on line {op.line} passes {source} to {edge.target.block!r}"
    if edge.kind == "memory":
        return f"line {edge.target.line} loads {source} back from memory"
    if (op, edge.source) in flow.freed:
        return f"the {op.name} on line {op.line} leaves {source} where it is"
    verb = "returns" if edge.kind == "call" else "picks"
    return f"the {op.name} on line {op.line} {verb} {source}"


def _region_condition(flow: Flow, edge: Edge) -> str:
    result_of = edge.target.op
    owner = result_of or edge.target.block.region.op
    loop = f"the loop on line {owner.line}"
    if edge.op is owner:
        return f"{loop} never runs" if result_of else f"{loop} is in its first iteration"
    if result_of is None:
        return f"the previous iteration of {loop} yields {edge.source!r}"
    if any(other.op is owner for other in flow.sources[edge.target]):
        return f"the last iteration of {loop} yields {edge.source!r}"
    return f"the {owner.name} on line {owner.line} takes the arm that yields {edge.source!r}"
