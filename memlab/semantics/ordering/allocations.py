"""Whether a buffer that deferred work allocates is used only once that work has ended."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from memlab.ir import Block, Op, Value
from memlab.ir.graphs import reachable
from memlab.semantics.flow import block_channels, region_channels
from memlab.semantics.model import Role
from memlab.semantics.ordering.facts import Ordering
from memlab.semantics.table import Contracts

_HANDING_ON = (Role.CALL, Role.RETURN, Role.YIELD, Role.BRANCH)


class DeferredAllocations:
    """The tokens and buffers of one function. A buffer that is handed on with its token is trusted."""

    def __init__(self, function: Op, orderings: Mapping[Op, Ordering], contracts: Contracts) -> None:
        self._orderings, self._contracts = orderings, contracts
        ops = function.walk()
        self._position = {op: i for i, op in enumerate(ops)}
        self._users: dict[Value, list[Op]] = defaultdict(list)
        self._later: dict[Value, list[Value]] = defaultdict(list)  # the tokens that may depend on a token
        self._senders: dict[Value, list[Value]] = {}  # what a token that control flow passes on may be
        for op in ops:
            for value in op.operands:
                self._users[value].append(op)
            for token in self._ordering(op).after:
                self._later[token] += self._ordering(op).signals
            if op.regions:
                self._pass_tokens(op)

    def early_use(self, allocation: Op) -> Op | None:
        """An op that may use the buffer before it is allocated."""
        tokens = self._covering(allocation)
        waits: dict[Block | None, int] = {}
        for op in (op for token in tokens for op in self._users[token] if token in self._ordering(op).awaits):
            waits[op.block] = min(self._position[op], waits.get(op.block, self._position[op]))

        def is_ordered(op: Op) -> bool:
            own = self._position[op]
            is_in_later_block = op.block is not allocation.block and _are_siblings(op, allocation)
            if waits.get(op.block, own) < own or (is_in_later_block and allocation.block in waits):
                return True
            return not tokens.isdisjoint([*self._ordering(op).after, *self._ordering(op).awaits])

        buffers = reachable([value for value in allocation.results if value.type.is_buffer], self._aliases)
        uses = (op for buffer in buffers for op in self._users[buffer] if self._may_use(op, tokens))
        early = (op for op in uses if not any(map(is_ordered, self._with_enclosing(op))))
        return min(early, key=self._position.__getitem__, default=None)

    def _with_enclosing(self, op: Op) -> list[Op]:
        return [op, *(outer for outer in op.ancestors() if outer in self._position)]

    def _ordering(self, op: Op) -> Ordering:
        return self._orderings.get(op) or Ordering()

    def _pass_tokens(self, op: Op) -> None:
        channels = [channel for region in op.regions for channel in block_channels(region).values()]
        for channel in (*channels, *region_channels(op, self._contracts)):
            pairs = (zip(s.values, r.values) for s in channel.senders for r in channel.receivers)
            for sent, received in (pair for row in pairs for pair in row if pair[0].type.is_token):
                self._later[sent].append(received)
                self._senders.setdefault(received, []).append(sent)

    def _covering(self, allocation: Op) -> set[Value]:
        """The tokens that stand for the allocation on every path."""
        doubted: set[Value] = set()

        def successors(token: Value) -> list[Value]:
            return [later for later in self._later[token] if later not in doubted]

        while True:
            tokens = set(reachable(self._ordering(allocation).signals, successors))
            mixed = {token for token in tokens if not tokens.issuperset(self._senders.get(token, ()))}
            if not mixed:
                return tokens
            doubted |= mixed

    def _aliases(self, buffer: Value) -> list[Value]:
        makers = (op for op in self._users[buffer] if not self._contracts.effects(op).fresh)
        return [value for op in makers if not op.regions for value in op.results if value.type.is_buffer]

    def _may_use(self, op: Op, tokens: set[Value]) -> bool:
        """A free that comes too early is a race like any other, which the proof finds."""
        effects = self._contracts.effects(op)
        if op in self._orderings or not (op.regions or effects.role in _HANDING_ON):
            return bool(effects.reads or effects.writes or effects.captures) or effects.role is Role.ADDRESS
        return tokens.isdisjoint(op.operands)


def _are_siblings(op: Op, other: Op) -> bool:
    return bool(op.block and other.block and op.block.region is other.block.region)
