"""How values travel along branches and through regions, and how to add or drop some."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from memlab.ir import Block, Op, Region, Type, Value, attributes
from memlab.ir.nodes import SEGMENTS
from memlab.semantics.model import PARENT, Role
from memlab.semantics.selectors import positions
from memlab.semantics.table import Contracts

_CASE_SEGMENTS = "case_operand_segments"


def enclosing_function(op: Op, contracts: Contracts) -> Op:
    """The function that is or holds the op. For an op outside every function, the root module."""
    while contracts.effects(op).role is not Role.FUNCTION and (parent := op.parent):
        op = parent
    return op


def successor_operands(op: Op) -> list[list[Value]]:
    """What a branch passes to each of its successors."""
    sizes = _successor_sizes(op)
    start = len(op.operands) - sum(sizes)
    groups = []
    for size in sizes:
        groups.append(op.operands[start : start + size])
        start += size
    return groups


def _successor_sizes(op: Op) -> Sequence[int]:
    segments = op.integers(SEGMENTS)
    if op.attr(_CASE_SEGMENTS) is not None:
        return (segments[1], *op.integers(_CASE_SEGMENTS))
    if len(segments) >= len(op.successors):
        return segments[len(segments) - len(op.successors) :]
    return [len(op.operands)] if len(op.successors) == 1 else [len(block.args) for block in op.successors]


def set_successor_operands(op: Op, groups: Sequence[Sequence[Value]]) -> None:
    own = op.operands[: len(op.operands) - sum(_successor_sizes(op))]
    if op.attr(_CASE_SEGMENTS) is not None:
        op.set_attr(_CASE_SEGMENTS, attributes.array(map(len, groups[1:]), "i32"))
        op.set_segments([own, groups[0], [*chain(*groups[1:])]])
    elif segments := op.segments():
        op.set_segments([*segments[: -len(groups)], *groups])
    else:
        op.set_operands([*own, *chain(*groups)])


def forwarded(op: Op, contracts: Contracts) -> list[Value]:
    """What a yield or a return passes on."""
    selector = contracts.effects(op).contract.forwards
    return (
        list(op.operands)
        if selector == "all"
        else [op.operands[i] for i in positions(selector, op, op.operands)]
    )


def entry_operands(op: Op, contracts: Contracts) -> list[Value]:
    """What an op passes into its regions."""
    flow = contracts.effects(op).contract.regions
    return [op.operands[i] for i in positions(flow.operands, op, op.operands)] if flow else []


def exits(region: Region, contracts: Contracts) -> list[Op]:
    """The terminators that leave a region."""
    ends = (block.ops[-1] for block in region.blocks if block.ops and not block.successors)
    return [
        op for op in ends if (e := contracts.effects(op)).role in (Role.YIELD, Role.RETURN) or not e.declared
    ]


class Sender(NamedTuple):
    """An op that forwards `values`: a branch to one successor, a terminator, or an op into its regions."""

    op: Op
    values: Sequence[Value]
    successor: int | None = None

    def append(self, value: Value) -> None:
        if self.successor is None:
            self.op.set_operands([*self.op.operands, value])
        else:
            self._send_to_successor([*successor_operands(self.op)[self.successor], value])

    def drop(self, dropped: Collection[int]) -> None:
        """Stop sending the values at these positions."""
        op, kept = self.op, [value for i, value in enumerate(self.values) if i not in dropped]
        if self.successor is None:
            op.set_operands(op.operands[: len(op.operands) - len(self.values)] + kept)
        else:
            self._send_to_successor(kept)

    def _send_to_successor(self, values: list[Value]) -> None:
        groups = enumerate(successor_operands(self.op))
        set_successor_operands(self.op, [values if i == self.successor else group for i, group in groups])


class Receiver(NamedTuple):
    """The arguments of a block or the results of an op, as the place where forwarded values arrive."""

    owner: Block | Op
    values: Sequence[Value]

    def append(self, type_: Type, name: str) -> Value:
        if isinstance(self.owner, Block):
            return self.owner.add_argument(type_, name)
        return self.owner.add_result(type_, name)

    def drop(self, dropped: Collection[int]) -> None:
        """Remove the arguments or results at these positions."""
        gone = {self.values[position] for position in dropped}
        if isinstance(self.owner, Block):
            self.owner.args = [value for value in self.owner.args if value not in gone]
        else:
            self.owner.set_results([value for value in self.owner.results if value not in gone])


class Channel:
    """Senders and receivers that must agree in their types, such as a loop's four lists of carried values."""

    __slots__ = ("receivers", "senders")

    def __init__(self, senders: list[Sender], receivers: list[Receiver]) -> None:
        self.senders = senders
        self.receivers = receivers


def call_channel(senders: Iterable[Op], receivers: Iterable[Block | Op]) -> Channel:
    """The channel from calls to a function's entry block, or from its returns to the calls."""
    return Channel(
        [Sender(op, list(op.operands)) for op in senders],
        [Receiver(to, list(to.args if isinstance(to, Block) else to.results)) for to in receivers],
    )


def block_channels(region: Region) -> dict[Block, Channel]:
    """The channel into each block that something branches to."""
    channels: dict[Block, Channel] = {}
    for block in region.blocks:
        if block.successors:
            branch = block.ops[-1]
            for number, (target, values) in enumerate(zip(branch.successors, successor_operands(branch))):
                if target not in channels:
                    channels[target] = Channel([], [Receiver(target, list(target.args))])
                channels[target].senders.append(Sender(branch, values, number))
    return channels


def region_channels(op: Op, contracts: Contracts) -> list[Channel]:
    """The channels into, between and out of an op's regions."""
    flow = contracts.effects(op).contract.regions
    if flow is None:
        return []
    groups = _joined_edges(
        tuple(map(tuple, flow.edges_of(op))), tuple([bool(region.blocks) for region in op.regions])
    )

    def senders(source: int) -> list[Sender]:
        if source == PARENT:
            return [Sender(op, entry_operands(op, contracts))]
        return [Sender(end, forwarded(end, contracts)) for end in exits(op.regions[source], contracts)]

    def receiver(target: int) -> Receiver:
        if target == PARENT:
            tokens = positions(contracts.effects(op).contract.signals, op, op.results)[:1]
            return Receiver(op, [value for i, value in enumerate(op.results) if i not in tokens])
        entry = op.regions[target].blocks[0]
        return Receiver(entry, entry.args[flow.leading_arguments :])

    return [
        Channel([s for source in sources for s in senders(source)], list(map(receiver, targets)))
        for sources, targets in groups
    ]


@cache
def _joined_edges(
    edges: tuple[tuple[int, ...], ...], has_blocks: tuple[bool, ...]
) -> list[tuple[list[int], list[int]]]:
    """Edges that share a source or a target carry the same types, and so form one channel."""
    groups: list[tuple[set[int], set[int]]] = []
    for source, target in edges:
        if all(end == PARENT or (end < len(has_blocks) and has_blocks[end]) for end in (source, target)):
            sources, targets = {source}, {target}
            for group in [g for g in groups if source in g[0] or target in g[1]]:
                groups.remove(group)
                sources |= group[0]
                targets |= group[1]
            groups.append((sources, targets))
    return [(sorted(sources), sorted(targets)) for sources, targets in groups]
