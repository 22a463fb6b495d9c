"""Frees a buffer whose block ends while work on it is pending, by a free that is ordered after that work.

A buffer whose work is awaited in time needs nothing here: its tokens keep it alive until the wait.

Before:
    %d = gpu.alloc()
    %t = gpu.memset async [%s] %d, %zero
    return %t
After:
    %d = gpu.alloc()
    %t = gpu.memset async [%s] %d, %zero
    %freed = gpu.dealloc async [%t] %d
    return %freed
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from memlab.analysis import Flow
from memlab.ir import Block, Op, Type, Value
from memlab.ir.graphs import reachable
from memlab.passes.framework.builder import Builder, segments
from memlab.passes.framework.context import PassContext
from memlab.semantics import GPU, HEAP
from memlab.semantics.dialects.concurrent import tasks
from memlab.semantics.ordering import Ordering, Orderings

_TOKENS = {GPU: Type("!gpu.async.token"), HEAP: Type("!async.token")}
_SENTENCE = "Work on {buffer} is still pending when its block ends, so its free is ordered after that work."


def free_after_pending_work(context: PassContext) -> None:
    """The result is a guess where tokens pass through regions or calls, which the proof gate then checks."""
    flows = [context.analysis.flow(function) for function in context.functions]
    if not (flows := [flow for flow in flows if any(handle.type.is_token for handle in flow.handles)]):
        return
    orderings = Orderings(context.module.root, context.contracts, context.analysis.calls.symbols).of
    for flow in flows:
        blocks: dict[Block, _Tokens] = {}
        for buffer, allocator, names in _local_allocations(flow):
            if buffer.block not in blocks:
                blocks[buffer.block] = _Tokens(buffer.block, orderings)
            tokens = blocks[buffer.block]
            pending = tokens.pending_on(names)
            if pending and all(token.type is _TOKENS[allocator] for token in pending):
                _free(context, buffer, allocator, pending, tokens.successors)
    context.commit()


def _local_allocations(flow: Flow) -> list[tuple[Value, str, list[Value]]]:
    """The buffers that nothing frees or keeps and that only views and selects rename, with their names."""
    leaving = {value for _, value in (*flow.freed, *flow.captured)}
    leaving.update(v for op in flow.ops if op is op.block.ops[-1] for v in op.operands)
    found = []
    for buffer, origins in flow.entries.items():
        if buffer.op and len(origins) == 1 and origins[0].kind in _TOKENS and buffer not in flow.sources:
            names = [value for value in flow.resolve(buffer) if value.type.is_buffer]
            stays = all(buffer.block.region.encloses(name.block.region) for name in names)
            if stays and leaving.isdisjoint(names) and not buffer.block.successors:
                found.append((buffer, origins[0].kind, names))
    return found


class _Tokens:
    """The tokens that a block's ops give. `successors` has the token that has taken the place of each."""

    def __init__(self, block: Block, orderings: Mapping[Op, Ordering]) -> None:
        self.successors: dict[Value, Value] = {}
        self._earlier: dict[Value, list[Value]] = {}
        self._given_by_users: dict[Value, list[Value]] = {}
        awaited: list[Value] = []
        for op in block.ops:
            inner = op.walk()
            used = [value for nested in inner for value in nested.operands]
            ordering = orderings.get(op, Ordering())
            given = [value for value in op.results if value.type.is_token]
            for value in (*(v for v in op.results if v.type.stands_for_work), *ordering.joins):
                self._earlier.setdefault(value, []).extend(
                    v for v in (*used, *given) if v.type.stands_for_work
                )
            for value in (*used, *op.results) if given else ():
                self._given_by_users.setdefault(value, []).extend(given)
            awaited += ordering.awaits
        self._ended = self._covered_by(awaited)

    def _covered_by(self, tokens: Sequence[Value]) -> set[Value]:
        return set(reachable(tokens, lambda token: self._earlier.get(token, ())))

    def pending_on(self, names: Sequence[Value]) -> list[Value]:
        """The tokens of the uses that no wait covers, less those that a later one takes directly."""
        given = (token for name in names for token in self._given_by_users.get(name, ()))
        pending = [token for token in dict.fromkeys(given) if token not in self._ended]
        implied = {first for token in pending for first in self._earlier[token] if first.op is not token.op}
        return [token for token in pending if token not in implied]


def _free(
    context: PassContext, buffer: Value, allocator: str, pending: list[Value], successors: dict[Value, Value]
) -> None:
    """Whoever waits for a token that the block passes on then waits for the free too."""
    assert buffer.op
    end = buffer.block.ops[-1]
    builder = context.before(end, context.step("free-asynchronously", buffer.op, _SENTENCE, buffer=buffer))
    after = [successors.get(token, token) for token in pending]
    free = builder.op("gpu.dealloc", [*after, buffer]) if allocator == GPU else _task(builder, after, buffer)
    freed = free.add_result(_TOKENS[allocator], "?freed")
    successors.update(dict.fromkeys(pending, freed))
    end.set_operands([freed if value in after else value for value in end.operands])


def _task(builder: Builder, after: list[Value], buffer: Value) -> Op:
    task = builder.op(tasks.EXECUTE, after, segments(len(after), 0))
    body = builder.within(task.add_region().add_block())
    body.op("memref.dealloc", [buffer])
    body.op("async.yield")
    return task
