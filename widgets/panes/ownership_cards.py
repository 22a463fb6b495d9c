"""Control flow as cards, each a stretch of a block with what it owns, frees and hands over."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memlab.analysis.lifetimes import constant_of, frees_by
from memlab.checker.ownership import BORROWED, Holding
from memlab.ir import I1, Block, Op, Region, Value
from memlab.ir.graphs import components
from memlab.semantics import GLOBAL, Role
from memlab.semantics.flow import entry_operands, exits, forwarded, successor_operands
from memlab.semantics.model import PARENT
from memlab.trace import Stage
from memlab.widgets.panes.holdings import Holdings

_MOST_BLOCKS_UNFOLDED = 30
_MOST_COMPARED = 32


class Fate(NamedTuple):
    """What an op does with a buffer. `{}` in the words stands for the flag that decides it."""

    op: Op
    words: str
    flag: Value | None = None

    def __str__(self) -> str:
        return self.words.format(repr(self.flag))

    @property
    def in_general(self) -> str:
        return self.words.format("a flag is set")


class Entry(NamedTuple):
    """One row of a card: a buffer, how it is owned when it arrives or is made, and what becomes of it."""

    value: Value
    holding: Holding
    fates: Sequence[Fate] = ()

    @property
    def fate(self) -> str:
        return ", ".join(dict.fromkeys(map(str, self.fates)))


class Card(NamedTuple):
    block: Block
    title: str
    around: tuple[Op, ...]  # the ops whose regions it is in, outermost first
    entries: Sequence[Entry]
    follows: Op | None = None  # the op at which its block was cut

    @property
    def key(self) -> tuple[int, int]:
        """What it is known by from one stage to the next."""
        return self.block.id, self.follows.id if self.follows else 0


class HandOver(NamedTuple):
    sent: Value
    received: Value
    holding: Holding


class Transfer(NamedTuple):
    """Control passes from one card to another, by their positions."""

    source: int
    target: int
    label: str
    sender: Op
    hand_overs: Sequence[HandOver]


class OwnershipCards:
    """An op whose regions allocate, free or pass buffers cuts its block in two. Other regions are folded."""

    def __init__(self, stage: Stage, function: Op) -> None:
        program = stage.program.followed
        self.cards: list[Card] = []
        self.transfers: list[Transfer] = []
        self.folded = 0
        self._contracts = program.contracts
        self._effects = program.contracts.effects
        self._origins = program.analysis.origins(function)
        self._liveness = program.analysis.liveness(function)
        self._holdings = Holdings(stage)
        self._first: dict[Block, int] = {}
        self._last: dict[Block, int] = {}
        self._unfolded = self._ops_to_unfold(function)
        self._add_region(function.regions[0], f"@{function.symbol}", ())

    def _guarded_frees(self, op: Op) -> list[Op]:
        """The frees of `scf.if %flag { memref.dealloc ... }`, which reads as one conditional free."""
        flow = self._effects(op).contract.regions
        is_if = flow and flow.kind == "choice" and [operand.type for operand in op.operands] == [I1]
        if not is_if or op.results:
            return []
        then, *others = ([inner for block in r.blocks for inner in block.ops[:-1]] for r in op.regions)
        effects = [self._effects(inner) for inner in then]
        does_more = any(x.regions for x in then) or any(e.fresh or e.reads or e.writes for e in effects)
        if any(others) or does_more:
            return []
        return [inner for inner, e in zip(then, effects) if e.frees and e.role is not Role.CONDITIONAL_FREE]

    def _ops_to_unfold(self, function: Op) -> set[Op]:
        unfolded: set[Op] = set()
        changes_ownership: set[Op | None] = set()
        for op in reversed(function.walk()[1:]):
            effects = self._effects(op)
            passes_buffers = bool(op.regions) and any(result.type.is_buffer for result in op.results)
            if (op in changes_ownership or passes_buffers) and not self._guarded_frees(op):
                unfolded.add(op)
            elif op.regions and op not in changes_ownership:
                self.folded += 1
            allocates = effects.fresh and effects.allocator != GLOBAL
            if op in changes_ownership or passes_buffers or effects.frees or allocates:
                changes_ownership.add(op.parent)
        return unfolded

    def _add_region(self, region: Region, title: str, around: tuple[Op, ...]) -> None:
        chains = self._chains(region)
        for block, ops in chains.items():
            self._add_block(block, ops, title if block.is_entry else repr(block), around)
            self._last[ops[-1].block if ops else block] = self._last[block]
        for block, ops in chains.items():
            if ops and ops[-1].successors:
                branch = ops[-1]
                for i, (target, sent) in enumerate(zip(branch.successors, successor_operands(branch))):
                    label = _branch_label(branch, i)
                    self._connect(self._last[block], self._first[target], label, branch, sent, target)

    def _chains(self, region: Region) -> dict[Block, list[Op]]:
        """The ops to show under each block. In a long region, a block goes on past a loop that is folded."""
        chains = {block: list(block.ops) for block in region.blocks}
        if len(chains) <= _MOST_BLOCKS_UNFOLDED:
            return chains
        ways_in: dict[Block, list[Block]] = {}
        for block in region.blocks:
            for target in block.successors:
                ways_in.setdefault(target, []).append(block)
        for cycle in filter(self._only_computes, components(region.blocks[:1], lambda b: b.successors)):
            inside = set(cycle)
            sources = [source for block in cycle for source in ways_in[block] if source not in inside]
            targets = [target for block in cycle for target in block.successors if target not in inside]
            if len(sources) == len(targets) == len(sources[0].successors) == len(ways_in[targets[0]]) == 1:
                if any(value.type.is_buffer for value in targets[0].args):
                    continue
                self.folded += 1
                chains[sources[0]] += chains.pop(targets[0])  # which already holds the loops after it
                for block in cycle:
                    del chains[block]
        return chains

    def _only_computes(self, cycle: Sequence[Block]) -> bool:
        if len(cycle) < 2 or any(value.type.is_buffer for block in cycle for value in block.args):
            return False
        effects = [self._effects(op) for block in cycle for outer in block.ops for op in outer.walk()]
        return not any(e.frees or (e.fresh and e.allocator != GLOBAL) for e in effects)

    def _add_block(self, block: Block, ops: Sequence[Op], title: str, around: tuple[Op, ...]) -> None:
        self._first[block] = len(self.cards)
        arrivals: Sequence[Value] = block.args
        if not block.is_entry:
            live = filter(lambda value: self._is_held(value, block), self._liveness.live_in(block))
            local = sorted((v for v in live if v.block.region is block.region), key=lambda v: v.id)
            arrivals = [*arrivals, *local]
        start, follows = 0, None
        for i, op in enumerate(ops):
            if op in self._unfolded:
                entries = self._entries(arrivals, ops[start:i], op)
                self.cards.append(Card(block, title, around, entries, follows))
                before = len(self.cards) - 1
                for number, region in enumerate(op.regions):
                    self._add_region(region, self._region_title(op, number), (*around, op))
                if i + 1 < len(ops):
                    self._connect_regions(op, before, len(self.cards), ops[i + 1])
                title, arrivals, start, follows = f"after {op.name}", op.results, i + 1, op
        if start < len(ops):
            entries = self._entries(arrivals, ops[start:], ops[-1])
            self.cards.append(Card(block, title, around, entries, follows))
        elif len(self.cards) == self._first[block]:
            self.cards.append(Card(block, title, around, ()))
        self._last[block] = len(self.cards) - 1

    def _is_held(self, value: Value, block: Block) -> bool:
        return value.type.is_buffer and self._holdings.before(block.ops[0], value).state != BORROWED

    def _region_title(self, op: Op, number: int) -> str:
        flow = self._effects(op).contract.regions
        if flow and flow.kind == "choice" and len(op.regions) == 2 and not op.integers("cases"):
            return ("then", "else")[number]
        if flow and flow.kind == "while":
            return ("condition", "body")[number]
        if cases := op.integers("cases"):
            return f"case {cases[number - 1]}" if number else "default"
        return "body" if len(op.regions) == 1 else f"region {number}"

    def _entries(self, arrivals: Sequence[Value], ops: Sequence[Op], end: Op) -> list[Entry]:
        start = ops[0] if ops else end
        asked_at = {self._unviewed(value): start for value in arrivals if value.type.is_buffer}
        fates: dict[Value, list[Fate]] = {}
        for op, following in zip(ops, [*ops[1:], end]):
            effects = self._effects(op)
            made = [*effects.fresh, *(result for result, _ in effects.aliases)]
            asked_at.update((op.results[i], following) for i in made if op.results[i].type.is_buffer)
            for value, fate in self._fates(op):
                asked_at.setdefault(self._unviewed(value), start)
                fates.setdefault(self._unviewed(value), []).append(fate)
        return [
            Entry(value, self._holdings.before(op, value), fates.get(value, ()))
            for value, op in asked_at.items()
        ]

    def _unviewed(self, value: Value) -> Value:
        while value.op and (source := dict(self._effects(value.op).views).get(value.index)) is not None:
            value = value.op.operands[source]
        return value

    def _fates(self, op: Op) -> Iterator[tuple[Value, Fate]]:
        effects = self._effects(op)
        if effects.role is Role.CONDITIONAL_FREE:
            retained = op.segments()[2]
            for value, flag in frees_by(op, self._origins, self._contracts):
                may_be_retained = any(self._may_be(value, other) for other in retained[:_MOST_COMPARED])
                unless = " unless retained" if may_be_retained else ""
                yield value, Fate(op, ("freed if {}" if flag else "freed") + unless, flag)
            yield from ((value, Fate(op, "retained")) for value in retained)
        elif effects.role is Role.RETURN:
            yield from ((value, Fate(op, "returned")) for value in op.operands if value.type.is_buffer)
        elif not op.regions:
            yield from ((op.operands[i], Fate(op, "freed")) for i in effects.frees)
        elif (frees := self._guarded_frees(op)) and (
            truth := constant_of(op.operands[0], self._contracts)
        ) != 0:
            fate = Fate(op, "freed") if truth else Fate(op, "freed if {}", op.operands[0])
            yield from ((free.operands[i], fate) for free in frees for i in self._effects(free).frees)

    def _may_be(self, a: Value, b: Value) -> bool:
        return self._origins.same_allocation(a, b).same is not False

    def _connect_regions(self, op: Op, before: int, after: int, following: Op) -> None:
        flow = self._effects(op).contract.regions
        present = [i for i, region in enumerate(op.regions) if region.blocks]
        edges = [edge for i in present for edge in ((PARENT, i), (i, PARENT))]
        if flow and flow.kind != "body":
            edges = list(flow.edges_of(op))
        for source, target in dict.fromkeys(edges):
            if not {source, target} <= {PARENT, *present}:
                continue
            senders = [(before, op, entry_operands(op, self._contracts))]
            if source != PARENT:
                ends = exits(op.regions[source], self._contracts)
                senders = [(self._last[end.block], end, forwarded(end, self._contracts)) for end in ends]
            receiver = op if target == PARENT else op.regions[target].blocks[0]
            card = after if isinstance(receiver, Op) else self._first[receiver]
            label = ""
            if source == target == PARENT:
                label = "zero trips" if flow and flow.kind == "loop" else "otherwise"
            elif PARENT != target <= source:
                label = "again"
            for position, sender, sent in senders:
                self._connect(position, card, label, sender, sent, receiver, following)

    def _connect(
        self,
        source: int,
        target: int,
        label: str,
        sender: Op,
        sent: Sequence[Value],
        to: Block | Op,
        then: Op | None = None,
    ) -> None:
        """The values that are sent arrive as the last arguments of a block, or as the results of an op."""
        received: Sequence[Value] = to.results if isinstance(to, Op) else to.args
        first = then if isinstance(to, Op) else to.ops[0] if to.ops else None
        origin = dict(zip(reversed(received), reversed(sent)))
        hand_overs = [
            HandOver(origin[value], value, self._holdings.along(sender, first, value, origin))
            for value in received
            if first and value.type.is_buffer and value in origin
        ]
        self.transfers.append(Transfer(source, target, label, sender, hand_overs))


def _branch_label(branch: Op, number: int) -> str:
    if len(branch.successors) == 1 or not branch.operands:
        return ""
    if cases := branch.integers("case_values"):
        return f"case {cases[number - 1]}" if number else "default"
    return f"if {'not ' if number else ''}{branch.operands[0]!r}" if branch.operands[0].type is I1 else ""
