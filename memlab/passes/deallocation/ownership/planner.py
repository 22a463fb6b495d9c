"""Walks one function's control flow and decides where ownership moves and where it ends.

Loops and cycles of blocks are walked again until what arrives at each merge no longer changes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from memlab.ir import INDEX, Block, Op, Region, Value
from memlab.ir.graphs import has_cycle, reverse_postorder
from memlab.passes.deallocation.early_frees import freed_by
from memlab.passes.deallocation.ownership.actions import Note, Plan, Send, Site, Within
from memlab.passes.deallocation.ownership.facts import FunctionFacts
from memlab.passes.deallocation.ownership.scope import Scope
from memlab.passes.deallocation.ownership.state import NO_LOANS, Merge, Owners
from memlab.passes.deallocation.ownership.transfer import Loan, hand_over, release
from memlab.passes.deallocation.ownership.walk import BlockWalk
from memlab.passes.framework.flags import TRUE, Flag
from memlab.semantics import Role
from memlab.semantics.flow import Channel, Receiver, Sender, exits, region_channels


class Planner:
    def __init__(self, scope: Scope, function: Op, allocator: str, planned: dict[Op, Plan]) -> None:
        self._facts = facts = FunctionFacts(scope, function, allocator, planned)
        self._scope = scope
        self._plan = facts.plan
        self._flow = facts.flow
        self._ledger = facts.ledger
        self._staying: dict[Block, Owners] = {}
        self._channels_for_flags: dict[Op, list[Channel]] = {}

    def run(self) -> None:
        self._region(self._plan.function.regions[0], {}, None)
        self._plan.is_finished = True

    def _merge(self, channel: Channel) -> Merge:
        if channel not in self._plan.merges:
            self._plan.merges[channel] = Merge(channel, len(channel.receivers[0].values))
        return self._plan.merges[channel]

    def _version(self, channels: Iterable[Channel]) -> int:
        return sum(self._merge(channel).version for channel in channels)

    def _region(self, region: Region, owners: Owners, way_out: Channel | None) -> None:
        if len(region.blocks) == 1:
            self._block(region.blocks[0], dict(owners), way_out)
            return
        order = reverse_postorder(region)
        channels = [self._flow.block_channels[block] for block in order[1:]]
        while True:
            version = self._version(channels)
            self._block(order[0], dict(owners), way_out)
            for block, channel in zip(order[1:], channels):
                arrived = self._staying.pop(block)
                self._facts.receive(self._merge(channel), channel.receivers[0], arrived)
                self._block(block, arrived, way_out)
            for block in order:
                self._staying.pop(block, None)
            if version == self._version(channels) or not has_cycle(order):
                return

    def _block(self, block: Block, owners: Owners, way_out: Channel | None) -> None:
        facts = self._facts
        walk = BlockWalk(facts, block, owners, self._leave)
        for position, op in enumerate(block.ops):
            if op not in facts.relevant:
                continue
            walk.op, walk.position = op, position
            hook = facts.effects(op).contract.deallocate
            if op.regions:
                self._regions(walk, op)
            if op.successors:
                self._free_before_branch(walk)
                if hook:
                    hook(op, walk)
                for successor in range(len(op.successors)):
                    walk.leave(successor)
                return
            if hook:
                hook(op, walk)
            else:
                walk.default()
        if block.ops:
            walk.op, walk.position = block.ops[-1], len(block.ops) - 1
            self._exit(walk, way_out)

    def _regions(self, walk: BlockWalk, op: Op) -> None:
        passing, channels = self._ledger.passing, self._channels(op)
        way_out = {s.op.block.region: c for c in channels for s in c.senders if s.op is not op}
        if self._facts.effects(op).runs_one_region:
            self._choice(walk, op, way_out)
        elif channels:
            self._loop(walk, op, channels, way_out)
        else:
            for region in (region for region in op.regions if region.blocks):
                self._facts.receive_loaded(region.blocks[0].args)
                self._region(region, {}, None)
        self._ledger.passing = passing
        walk.actions.append(Within(op))
        for channel in channels:
            for receiver in channel.receivers:
                if receiver.owner is op:
                    walk.receive(self._merge(channel), receiver)

    def _channels(self, op: Op) -> Sequence[Channel]:
        """Return the channels of an op. One without results gets some only if flags must pass through it."""
        if op.results or op not in self._scope.followed:
            return self._flow.region_channels.get(op, ())
        if op not in self._channels_for_flags:
            contracts = self._scope.context.contracts
            ends = [Sender(end, ()) for region in op.regions for end in exits(region, contracts)]
            is_choice = contracts.effects(op).runs_one_region
            self._channels_for_flags[op] = (
                [Channel(ends, [Receiver(op, ())])] if is_choice else region_channels(op, contracts)
            )
        return self._channels_for_flags[op]

    def _followed(self, op: Op, owners: Owners) -> Owners:
        """Those of the owners that the input may free within the op."""
        return {owner: owners[owner] for owner in self._scope.followed.get(op, ()) if owner in owners}

    def _pass_through(self, walk: BlockWalk, op: Op) -> Owners:
        """The owners that outlive the op, but whose flags must go through its regions."""
        passing = self._followed(op, walk.owners)
        self._ledger.passing = passing.keys()
        return passing

    def _choice(self, walk: BlockWalk, op: Op, way_out: dict[Region, Channel]) -> None:
        handed = self._hand_into_choice(walk, op)
        passing = self._pass_through(walk, op) if way_out else {}
        for number, region in enumerate(op.regions):
            if region.blocks:
                self._facts.receive_loaded(region.blocks[0].args)
                self._region(region, handed | passing, way_out.get(region))
                continue
            site = Site(op, empty_region=number)
            guarded = freed_by(op, self._scope.context.contracts) if self._scope.trusts_guards else None
            covered = [owner for owner in handed if guarded and owner in self._ledger.loans(guarded)]
            if covered:
                self._plan.doubtful_frees[op] = covered
            walk.actions += (release(o, flag, site) for o, flag in handed.items() if o not in covered)
            if passing:
                merge = self._merge(next(iter(way_out.values())))
                merge.carry(passing)
                walk.actions.append(Send(merge, Sender(op, ()), (), passing, number))

    def _hand_into_choice(self, walk: BlockWalk, op: Op) -> Owners:
        """Pass to the regions of an `if` or a switch the owners that nothing needs after it."""
        can_pass_on = any(result.type.is_buffer for result in op.results)
        yields_handle = not self._flow.handles.isdisjoint(op.results)
        if yields_handle or not (can_pass_on or op in self._facts.around_frees):
            return {}
        used = {owner for value in self._facts.captures(op) for owner in self._ledger.loans(value)}
        handed = {o: walk.owners.pop(o) for o in sorted(used, key=lambda v: v.id) if walk.dies_here(o)}
        if handed:
            sentence = (
                "Nothing after {op} needs {buffers}, so whichever region runs takes over the duty to free."
            )
            walk.actions.append(Note("hand-in", op, sentence, {"op": op, "buffers": list(handed)}))
        return handed

    def _loop(
        self, walk: BlockWalk, op: Op, channels: Sequence[Channel], way_out: dict[Region, Channel]
    ) -> None:
        for channel in channels:
            for sender in channel.senders:
                if sender.op is op:
                    handed = self._hand_into_loop(walk, sender)
                    self._send(
                        walk, self._merge(channel), sender, handed, self._pass_through(walk, op), Site(op)
                    )
        entries = [(c, r) for c in channels for r in c.receivers if isinstance(r.owner, Block)]
        version = -1
        while version != (version := self._version(channels)):
            for channel, receiver in entries:
                if self._merge(channel).reached:
                    assert isinstance(receiver.owner, Block)
                    owners: Owners = {}
                    self._facts.receive(self._merge(channel), receiver, owners)
                    self._region(receiver.owner.region, owners, way_out.get(receiver.owner.region))

    def _hand_into_loop(self, walk: BlockWalk, sender: Sender) -> Owners:
        """A loop takes over an initial buffer that has no other use, if that needs no comparison."""
        loans = [self._ledger.loans(value) for value in sender.values]
        barred = {owner for value in self._facts.captures(sender.op) for owner in self._ledger.loans(value)}
        barred.update(
            o for value, loan in zip(sender.values, loans) for o in loan if not value.type.is_buffer
        )
        certain = (owner for loan in loans for owner, condition in loan.items() if condition is TRUE)
        handed = {o: walk.owners.pop(o) for o in certain if o not in barred and walk.dies_here(o)}
        if handed:
            sentence = "{buffers} is used only as the loop's initial value, so the loop takes it over."
            walk.actions.append(Note("hand-in", sender.op, sentence, {"buffers": list(handed)}))
        return handed

    def _free_before_branch(self, walk: BlockWalk) -> None:
        """Free what no successor needs once before the branch, not on each edge."""
        op, live = walk.op, self._facts.liveness.live_out(walk.block)
        passed = {owner for value in op.operands for owner in self._ledger.loans(value)}
        for owner in list(walk.owners):
            if owner not in passed and not self._ledger.is_needed(owner, live.__contains__):
                walk.actions.append(release(owner, walk.owners.pop(owner), Site(op)))

    def _leave(self, walk: BlockWalk, successor: int, when: Flag | None) -> None:
        op = walk.op
        target = op.successors[successor]
        channel = self._flow.block_channels[target]
        is_live = self._facts.liveness.live_in(target).__contains__
        dying = {o: flag for o, flag in walk.owners.items() if not self._ledger.is_needed(o, is_live)}
        self._staying.setdefault(target, {o: flag for o, flag in walk.owners.items() if o not in dying})
        sender = self._facts.sender(channel, op, successor)
        if len(channel.senders) == 1 and len(op.successors) > 1:
            passed = {owner for value in sender.values for owner in self._ledger.loans(value)}
            for owner in [owner for owner in dying if owner not in passed]:
                walk.actions.append(release(owner, dying.pop(owner), Site(target.ops[0]), cause=op))
        needs_block = when is None and len(op.successors) > 1
        site = Site(op, successor=successor if needs_block else None)
        paths_meet = len(channel.senders) > 1
        carried = self._followed(target.region.op, walk.owners) if paths_meet else {}
        carried = {owner: flag for owner, flag in carried.items() if owner not in dying}
        self._send(walk, self._merge(channel), sender, dying, carried, site, when or TRUE)

    def _exit(self, walk: BlockWalk, way_out: Channel | None) -> None:
        op = walk.op
        role = self._facts.effects(op).role
        if role is Role.RETURN and walk.block.region.op is self._plan.function:
            self._send(walk, self._plan.results, Sender(op, list(op.operands)), walk.owners, {}, Site(op))
            return
        sender = self._facts.sender(way_out, op, None) if way_out else None
        passing = {owner: walk.owners.pop(owner) for owner in self._ledger.passing if owner in walk.owners}
        if walk.owners and (op.regions or not sender or len(sender.values) < len(op.operands)):
            unsent = (v for v in op.operands if not sender or v not in sender.values)
            used = [*self._facts.captures(op), *unsent]
            self._refuse_if_dying(op, used, walk.owners, "is still in use at the end of its block")
        if way_out and sender:
            self._send(walk, self._merge(way_out), sender, walk.owners, passing, Site(op))
        else:
            walk.actions += (release(owner, flag, Site(op)) for owner, flag in walk.owners.items())

    def _send(
        self,
        walk: BlockWalk,
        merge: Merge,
        sender: Sender,
        dying: Owners,
        carried: Owners,
        site: Site,
        guard: Flag = TRUE,
    ) -> None:
        values, root = sender.values, self._ledger.root
        loans = [self._loans_sent(merge, sender, position, dying) for position in range(len(values))]
        handover = hand_over(dying, [root(value) for value in values], loans, site, guard)
        merge.join(handover.flags, handover.outer, handover.peers)
        walk.actions += handover.actions
        if merge is self._plan.results:
            self._plan.returned[sender.op] = (handover.flags, handover.peers)
        if values or carried:
            merge.carry(carried)
            walk.actions.append(Send(merge, sender, handover.flags, carried))

    def _loans_sent(self, merge: Merge, sender: Sender, position: int, dying: Owners) -> Loan:
        value, root = sender.values[position], self._ledger.root
        loans = self._ledger.loans(value)
        if not loans:
            return loans
        if value.type.is_buffer:
            # A receiver that is merely another name for an outer value needs nothing.
            receivers = (receiver.values[position] for receiver in merge.channel.receivers)
            return loans if merge is self._plan.results or any(root(r) is r for r in receivers) else NO_LOANS
        if self._scope.input_has_frees and value.type is INDEX:
            self._plan.doubtful_addresses[sender.op] = None
        elif merge is self._plan.results or not (value.type.is_token and _waits(sender.op.block)):
            # A token may go on together with its buffer, and a pointer may leave a function so.
            may_go = value.type.is_token or merge is self._plan.results
            along = (v for v in sender.values if v.type.is_buffer and may_go)
            kept = {owner for v in along for owner, held in self._ledger.loans(v).items() if held is TRUE}
            ending = {owner: dying[owner] for owner in loans if owner in dying and owner not in kept}
            self._refuse_if_dying(
                sender.op, [value], ending, "outlives its owner through a value that is no buffer"
            )
        return {owner: held for owner, held in loans.items() if owner not in dying}

    def _refuse_if_dying(self, op: Op, values: Iterable[Value], dying: Owners, problem: str) -> None:
        for value in values:
            for owner in self._ledger.loans(value):
                if owner in dying:
                    message = (
                        f"{owner!r} {problem}: '{op.name}' uses {value!r}, so there is no place to free it"
                    )
                    raise self._scope.context.refusal(op, message, (owner, f"{owner!r} is defined here"))


def _waits(block: Block) -> bool:
    """Whether an op takes a token and gives none. The proof of the result shows if that wait is enough."""
    takers = (op for op in block.ops[:-1] if any(value.type.is_token for value in op.operands))
    return any(not any(result.type.is_token for result in op.results) for op in takers)
