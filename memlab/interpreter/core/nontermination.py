"""Notices that a loop under way can never end, so that it need not use up the whole budget."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from memlab.interpreter.numeric.arithmetic import is_elementwise
from memlab.interpreter.records.values import Env
from memlab.ir import Block, Op, Value
from memlab.semantics import Contracts, Role

# A prime, so that the watches of one long loop start at different blocks.
WATCH_EVERY = 10_007


class Trip:
    """One trip, from the moment that `start` has its arguments until control is back there.

    If the numbers that steered it are then as they were, and depend on nothing else, every trip is the same.
    """

    def __init__(self, start: Block, env: Env) -> None:
        self.start = start
        self._before = dict(env)
        self._blocks = {start}
        self._senders: dict[Value, list[Value]] = {}
        self._steering: list[Value] = []

    def jump(self, target: Block, sent: Sequence[Value], deciding: Iterable[Value]) -> None:
        self._blocks.add(target)
        self._steering += deciding
        for argument, value in zip(target.args, sent):
            self._senders.setdefault(argument, []).append(value)

    def repeats(self, env: Env, contracts: Contracts, externals: Container[str]) -> bool:
        pending, seen = list(self._steering), set()
        while pending:
            value = pending.pop()
            if value in seen or value.block not in self._blocks:
                continue
            seen.add(value)
            old, new = self._before.get(value), env[value]
            if not isinstance(old, int) or not isinstance(new, int) or old != new:
                return False
            if value.op and not _is_pure(value.op, contracts, externals):
                return False
            pending += value.op.operands if value.op else self._senders.get(value, ())
        return True


def _is_pure(op: Op, contracts: Contracts, externals: Container[str]) -> bool:
    """Whether the same operands always give the same results."""
    return op.name not in externals and (is_elementwise(op) or contracts.effects(op).role is Role.CONSTANT)
