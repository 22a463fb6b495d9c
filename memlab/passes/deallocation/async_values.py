"""Follows the buffers that tasks yield, through each `!async.value` and whatever unwraps it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from memlab.analysis import Flow
from memlab.ir import Op, Value
from memlab.ir.graphs import reachable
from memlab.semantics import HEAP
from memlab.semantics.dialects.concurrent import tasks

_UNWRAPPING = (tasks.AWAIT, tasks.EXECUTE, "async.add_to_group")


def yielded_allocations(flow: Flow) -> Iterator[tuple[Value, list[Value]]]:
    """The heap buffers that a task yields and that stay within one block, with all their names.

    Each is given by its name in that block. For one that a task allocates, that is an `!async.value`.
    """
    next_names = _wrappings(flow)
    if not next_names:
        return
    leaving = {value for _, value in (*flow.freed, *flow.captured)}
    for op in flow.ops:
        if op is op.block.ops[-1] and not _ends_a_task(op):
            leaving.update(op.operands)
        elif op.name not in _UNWRAPPING:
            leaving.update(value for value in op.operands if value.type.payload is not value.type)

    def renamed(value: Value) -> list[Value]:
        edges = flow.targets.get(value, ()) if value.type.is_buffer else ()
        return [*next_names[value], *(edge.target for edge in edges if edge.kind != "handle")]

    for buffer, origins in flow.entries.items():
        if not buffer.op or buffer in flow.sources or [origin.kind for origin in origins] != [HEAP]:
            continue
        names = list(reachable([buffer], renamed))
        outermost = buffer
        while _ends_a_task(end := outermost.block.ops[-1]) and (value := _yielded_as(outermost, end)):
            outermost = value
        region = outermost.block.region
        is_yielded = any(name.type.payload is not name.type for name in names)
        stays = all(region.encloses(name.block.region) for name in names) and not outermost.block.successors
        if is_yielded and stays and leaving.isdisjoint(names):
            yield outermost, names


def _ends_a_task(op: Op) -> bool:
    return op is op.block.ops[-1] and op.block.region.op.name == tasks.EXECUTE


def _yielded_as(buffer: Value, end: Op) -> Value | None:
    """The result of the task that is this whole buffer on every path."""
    for value, result in zip(end.operands, end.block.region.op.results[1:]):
        while value is not buffer and value.op and value.op.name == "memref.cast":
            value = value.op.operands[0]
        if value is buffer and buffer.type.is_buffer:
            return result
    return None


def _wrappings(flow: Flow) -> defaultdict[Value, list[Value]]:
    """From a buffer to the values that hold it, and from a value to the buffers that come out of it."""
    found = defaultdict[Value, list[Value]](list)
    for op in flow.ops:
        pairs = list(zip(op.operands, op.results)) if op.name == tasks.AWAIT else []
        if op.name == tasks.EXECUTE:
            body = op.regions[0].blocks[0]
            pairs = [*zip(op.segments()[1], body.args), *zip(body.ops[-1].operands, op.results[1:])]
        for source, target in pairs:
            if source.type.payload.is_buffer:
                found[source].append(target)
    return found
