"""The ordering facts of a contract, applied to one op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.ir import Op, Value
from memlab.semantics.model import Effects, Role, Selector
from memlab.semantics.selectors import positions


class Ordering(NamedTuple):
    """A token stands for fixed work. A *queue* (a stream, group or DMA tag) stands for all that joined it.

    An op with `signals` or `joins` is *deferred*: the host goes on, and the op's uses are pending. If such an
    op has regions, it is a *task*. A coroutine is a task from the op that `starts` it to the one that `ends`.
    """

    after: Sequence[Value] = ()  # the work that has ended before this op's begins
    signals: Sequence[Value] = ()  # the results that stand for its work, and for that of `after`
    joins: Sequence[Value] = ()  # the queues that do so from now on
    uses: Sequence[Value] = ()  # the operands and results that its work uses
    awaits: Sequence[Value] = ()  # the work that the host, or the enclosing task, blocks for
    may_await: bool = False  # it may block for other work too, so that no race across it is certain
    opens: Sequence[Value] = ()  # the queues that are empty when the op starts
    moves: Sequence[tuple[Value, Value]] = ()  # queues that first come to stand for what another does
    starts: bool = False
    ends: bool = False
    blocks_if: Sequence[tuple[Value, bool]] = ()  # it is not deferred if an `i1` has this value
    is_final_if: Value | None = None  # then no task within it is deferred, nor one in what it calls
    siblings: Value | None = None  # the queue of its parent's tasks, which for the latter is `opens[0]`
    is_eager: bool = False  # the task runs at once, until it awaits work that has not ended

    @property
    def is_deferred(self) -> bool:
        return bool(self.signals or self.joins)

    @property
    def values(self) -> list[Value]:
        """Its tokens and queues."""
        return [
            *self.after,
            *self.signals,
            *self.joins,
            *self.awaits,
            *self.opens,
            *(queue for move in self.moves for queue in move),
        ]


def selected(selector: Selector, op: Op, values: Sequence[Value]) -> list[Value]:
    """The tokens or queues that a fact names. "all" stands for those that their type shows to be one."""
    found = [values[i] for i in positions(selector, op, values)]
    return [value for value in found if value.type.stands_for_work] if selector == "all" else found


def by_contract(op: Op, effects: Effects) -> Ordering:
    """An op that gives no token and joins no queue blocks for what it is ordered after."""
    contract, operands = effects.contract, op.operands
    streams = selected(contract.stream, op, operands)
    lingering = [operands[i] for i in positions(contract.lingers, op, operands)]
    tags = [value for value in lingering if value.type.is_buffer][1:][-1:]
    ordering = Ordering(
        after=selected(contract.after, op, operands) + streams,
        signals=selected(contract.signals, op, op.results),
        joins=selected(contract.joins, op, operands) + streams + tags,
        awaits=selected(contract.awaits, op, operands),
    )
    if not ordering.is_deferred:
        return Ordering(awaits=[*ordering.awaits, *ordering.after])
    return ordering._replace(uses=lingering) if tags else _with_uses(op, effects, ordering)


def by_handles(op: Op, effects: Effects) -> Ordering:
    """What a contract without ordering facts means by tokens, as in version 1 of the format.

    A token under `handles` stands for the op's work. An op that takes tokens blocks, unless it gives one.
    """
    flow, contract = effects.contract.regions, effects.contract
    if (flow and flow.kind != "body") or effects.role not in (Role.PLAIN, Role.CALL):
        return Ordering()
    taken = [value for value in op.operands if value.type.is_token]
    if not any(value.type.is_token for value in op.results):
        return Ordering(awaits=taken)
    signals = [value for value in selected(contract.handles, op, op.results) if value.type.is_token]
    return _with_uses(op, effects, Ordering(taken, signals))


def _with_uses(op: Op, effects: Effects, ordering: Ordering) -> Ordering:
    unused = {op.operands[i] for i in effects.frees}.union(ordering.after)
    uses = [value for value in op.operands if value not in unused and not value.type.stands_for_work]
    is_task = bool(op.regions) and ordering.is_deferred
    return ordering._replace(uses=uses + [op.results[i] for i in effects.fresh], starts=is_task, ends=is_task)
