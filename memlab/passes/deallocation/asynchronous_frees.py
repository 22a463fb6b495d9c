"""Frees a buffer whose block ends while work on it is pending, by a free that is ordered after that work.

One whose work is awaited in time gets a plain free, even if its tokens live on.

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
from memlab.passes.deallocation.async_values import yielded_allocations
from memlab.passes.framework.builder import Builder, segments
from memlab.passes.framework.context import PassContext
from memlab.semantics import GPU, HEAP
from memlab.semantics.dialects.concurrent import omp, tasks
from memlab.semantics.ordering import Ordering

_TOKENS = {GPU: Type("!gpu.async.token"), HEAP: Type("!async.token")}
_FREES = {GPU: "gpu.dealloc", HEAP: "memref.dealloc"}
_AWAITED = "The work on {buffer} has been awaited when its block ends, so it is freed there."
_IN_TASK = "Only this task still uses {buffer} when its block ends, so the task frees it."
_PENDING = "Work on {buffer} may still be pending when its block ends, so its free is ordered after it."


def free_after_pending_work(context: PassContext) -> None:
    """Where tokens pass through regions or calls, a wait is trusted to cover them if the checker agrees."""
    flows = list(map(context.analysis.flow, context.functions))
    has_tokens = any(handle.type.is_token for flow in flows for handle in flow.handles)
    if not (has_tokens or any(op.name in (tasks.EXECUTE, omp.TASK) for flow in flows for op in flow.ops)):
        return
    trial = context.on_copy()
    is_sure = not _add_frees(trial, is_hopeful=True)
    checked = None if is_sure else trial.check()
    _add_frees(context, is_hopeful=checked is None or not (checked.faults or checked.questions))


def _add_frees(context: PassContext, is_hopeful: bool) -> bool:
    """Return whether some free rests on what a token from a region or call may cover."""
    orderings = context.analysis.orderings.of
    blocks: dict[Block, tuple[_Tokens, _Tokens]] = {}
    successors: dict[Value, Value] = {}  # the token that has taken the place of each
    has_guessed = False
    for flow in map(context.analysis.flow, context.functions):
        yielded = {buffer: (buffer, HEAP, names) for buffer, names in yielded_allocations(flow)}
        local = [found for found in _local_allocations(flow) if found[0] not in yielded]
        for buffer, allocator, names in (*local, *yielded.values()):
            block = buffer.block
            if allocator == HEAP and (task := _task_that_outlives(context, buffer, names, orderings)):
                step = context.step("free-after-work", task, _IN_TASK, buffer=buffer)
                context.before(task.blocks[0].ops[-1], step).op(_FREES[HEAP], [buffer])
                continue
            if block not in blocks:
                blocks[block] = _Tokens(block, orderings, True), _Tokens(block, orderings, False)
            surely, perhaps = (tokens.pending_on(names) for tokens in blocks[block])
            has_guessed |= bool(perhaps) and not surely
            is_passed_on = buffer in yielded or not set(flow.resolve(buffer)).isdisjoint(
                block.ops[-1].operands
            )
            if (surely or not is_hopeful) and {token.type for token in perhaps} == {_TOKENS[allocator]}:
                _free_after(context, buffer, allocator, perhaps, successors)
            elif not surely and (perhaps or is_passed_on):
                builder = _builder(context, buffer, _AWAITED)
                builder.op(_FREES[allocator], [_unwrapped(builder, buffer)])
    for block in {token.block: None for token in successors}:
        _join_in_place_of(context, block, successors)
    context.commit()
    return has_guessed


def _local_allocations(flow: Flow) -> list[tuple[Value, str, list[Value]]]:
    """The buffers that nothing frees or keeps and that only views and selects rename, with their names."""
    leaving = {value for _, value in (*flow.freed, *flow.captured)}
    leaving.update(v for op in flow.ops if op is op.block.ops[-1] for v in op.operands)
    found = []
    for buffer, origins in flow.entries.items():
        is_new = buffer.op and buffer.type.is_memref and buffer not in flow.sources
        if is_new and len(origins) == 1 and origins[0].kind in _TOKENS:
            names = [value for value in flow.resolve(buffer) if value.type.is_buffer]
            stays = all(buffer.block.region.encloses(name.block.region) for name in names)
            if stays and leaving.isdisjoint(names) and not buffer.block.successors:
                found.append((buffer, origins[0].kind, names))
    return found


def _task_that_outlives(
    context: PassContext, buffer: Value, names: Sequence[Value], orderings: Mapping[Op, Ordering]
) -> Op | None:
    """The one OpenMP task that uses a buffer, if it is the last op to do so and its block does not wait."""
    ops, named = buffer.block.ops, set(names)
    if not (started := [op for op in ops if op.name == omp.TASK and len(op.blocks) == 1]):
        return None
    users = [op for op in ops if any(not named.isdisjoint(inner.operands) for inner in op.walk())]
    if not users or users[-1] not in started:
        return None
    task = users[-1]
    others = (inner for op in users for inner in op.walk() if inner is not task)
    later = (inner for op in ops[ops.index(task) + 1 :] for inner in op.walk())
    may_wait = any(orderings[op].awaits for op in later if op in orderings)
    return None if may_wait or any(op.name == omp.TASK for op in others) else task


class _Tokens:
    """The tokens that a block's ops give.

    If `is_hopeful`, one from a region or call covers all the tokens of that op; otherwise it covers none.
    """

    def __init__(self, block: Block, orderings: Mapping[Op, Ordering], is_hopeful: bool) -> None:
        self._earlier: dict[Value, list[Value]] = {}
        self._given_by_users: dict[Value, list[Value]] = {}
        awaited: list[Value] = []
        for op in block.ops:
            used = [value for inner in op.walk() for value in inner.operands]
            ordering = orderings.get(op, Ordering())
            given = [value for value in op.results if value.type.is_token]
            covered = [
                *(used if is_hopeful else ordering.after),
                *(given if is_hopeful or ordering.signals else ()),
            ]
            for value in (*(v for v in op.results if v.type.stands_for_work), *ordering.joins):
                self._earlier.setdefault(value, []).extend(v for v in covered if v.type.stands_for_work)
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


def _unwrapped(builder: Builder, buffer: Value) -> Value:
    """Its task has ended, so one more await does not block."""
    if buffer.type.is_buffer:
        return buffer
    awaits = (op for op in buffer.block.ops if op.name == tasks.AWAIT and op.operands[0] is buffer)
    known = next(awaits, None)
    return (
        known.results[0]
        if known
        else builder.value(tasks.AWAIT, [buffer], buffer.type.payload, wish="buffer")
    )


def _builder(context: PassContext, buffer: Value, sentence: str) -> Builder:
    """One for the end of the buffer's block."""
    assert buffer.op
    step = context.step("free-after-work", buffer.op, sentence, buffer=buffer)
    return context.before(buffer.block.ops[-1], step)


def _free_after(
    context: PassContext, buffer: Value, allocator: str, pending: list[Value], successors: dict[Value, Value]
) -> None:
    """Whoever waits for a token that the block passes on then waits for the free too."""
    end, builder = buffer.block.ops[-1], _builder(context, buffer, _PENDING)
    after = list(dict.fromkeys(successors.get(token, token) for token in pending))
    free = builder.op(_FREES[GPU], [*after, buffer]) if allocator == GPU else _task(builder, after, buffer)
    freed = free.add_result(_TOKENS[allocator], "?freed")
    successors.update(dict.fromkeys(pending, freed))
    end.set_operands([freed if value in after else value for value in end.operands])


def _join_in_place_of(context: PassContext, block: Block, successors: Mapping[Value, Value]) -> None:
    """A free takes the place in a group of the task before it, so that a wait for the group covers both."""
    used_later: set[Value] = set()
    for op in reversed(block.ops):
        is_last = op.name == tasks.ADD_TO_GROUP and used_later.isdisjoint((op.operands[1], *op.results))
        if is_last and op.operands[0] in successors and not block.ops[-1].successors:
            op.operands[0] = successors[op.operands[0]]
            context.rewriter.erase(op)
            context.rewriter.before(block.ops[-1]).append(op)
        elif op.name != tasks.ADD_TO_GROUP:
            used_later.update(value for inner in op.walk() for value in inner.operands)


def _task(builder: Builder, after: list[Value], buffer: Value) -> Op:
    values = [] if buffer.type.is_buffer else [buffer]
    task = builder.op(tasks.EXECUTE, [*after, *values], segments(len(after), len(values)))
    body = builder.within(block := task.add_region().add_block())
    body.op(_FREES[HEAP], [block.add_argument(buffer.type.payload, "?buffer") if values else buffer])
    body.op("async.yield")
    return task
