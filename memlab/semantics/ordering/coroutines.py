"""Recognises the coroutines that `--async-to-async-runtime` makes of tasks."""

from __future__ import annotations

from memlab.ir import Block, Op
from memlab.ir.graphs import reachable
from memlab.semantics.dialects.concurrent import tasks
from memlab.semantics.ordering.facts import Ordering

_PROLOGUE = (tasks.CREATE, "async.coro.id", "async.coro.begin", "async.coro.save", "arith.constant")
_SETTING = (tasks.STORE, tasks.SET_AVAILABLE, tasks.SET_ERROR)
_EPILOGUE = (*_SETTING, tasks.END, "async.coro.free", "async.runtime.drop_ref", "cf.br", "func.return")
# They mean something only as part of such a coroutine.
PARTS = (*_SETTING, tasks.CREATE, tasks.RESUME, tasks.SUSPEND, tasks.END, tasks.AWAIT_AND_RESUME)


def task_of(function: Op) -> dict[Op, Ordering] | None:
    """The ops that start and end the task, if the function is one: it suspends at once and signals last."""
    blocks = function.regions[0].blocks
    entry = [op for op in blocks[0].ops if op.name not in _PROLOGUE]
    parts = [op for op in function.walk() if op.name in PARTS]
    ends = [op for op in parts if op.name == tasks.END]
    if [op.name for op in entry] != [tasks.RESUME, tasks.SUSPEND] or len(ends) != 1:
        return None
    signals = [op.results[0] for op in blocks[0].ops if op.name == tasks.CREATE]
    errors = {branch.successors[0] for block in blocks if _tests_an_error(branch := block.ops[-1])}
    errors -= {s for b in blocks for s in b.successors[_tests_an_error(b.ops[-1]) :]}

    def fits(op: Op) -> bool:
        if op.name in _SETTING:
            is_reached = op.name == tasks.SET_ERROR and op.block not in errors
            return op.operands[-1] in signals and _is_last(op) and not is_reached
        if op.name == tasks.SUSPEND:
            return op.block.ops[-2].name in (tasks.RESUME, tasks.AWAIT_AND_RESUME)
        if op.name in (tasks.CREATE, tasks.RESUME):
            return op.block is blocks[0]
        return _is_last(op) if op.name == tasks.END else op is op.block.ops[-2]

    returns = [block for block in blocks if not block.successors]
    if returns != [ends[0].block] or not all(op.parent is function and fits(op) for op in parts):
        return None
    return {entry[0]: Ordering(starts=True), ends[0]: Ordering(signals=signals, ends=True)}


def _tests_an_error(branch: Op) -> bool:
    test = branch.operands[0].op if branch.name == "cf.cond_br" else None
    return test is not None and test.name == tasks.IS_ERROR


def _is_last(op: Op) -> bool:
    """Whether the coroutine only signals and cleans up after this op."""
    later: list[Block] = list(reachable(op.block.successors, lambda block: block.successors))
    rest = [*op.block.ops[op.block.ops.index(op) :], *(inner for block in later for inner in block.ops)]
    return all(inner.name in _EPILOGUE for inner in rest)
