"""What the planner knows as it walks a function.

An *owner* is a value that must free its allocation if its flag holds. No allocation has two owners at once.
Every other value *borrows*: it may be the allocation of certain owners, and keeps them alive while it lives.
Views count as the value that they view, so only roots appear here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set

from memlab.ir import Block, Op, Value
from memlab.passes.deallocation.ownership.actions import Action
from memlab.passes.framework.flags import FALSE, TRUE, Flag, Pending
from memlab.semantics.flow import Channel

# The owners that the current block answers for, with their flags.
Owners = dict[Value, Flag]
# For each owner whose allocation a value may be: when it is, or None if only the pointers can tell.
Loans = dict[Value, Flag | None]
IsLive = Callable[[Value], bool]

NO_LOANS: Mapping[Value, Flag | None] = {}


class Merge:
    """What all senders of a channel have in common, position by position. It only ever grows."""

    def __init__(self, channel: Channel, width: int) -> None:
        self.channel = channel
        self.reached = False
        self.version = 0
        self.owned: list[bool | None] = [False] * width  # None: known only at run time
        self.outer: list[dict[Value, None]] = [{} for _ in range(width)]  # owners that the value borrows from
        self.peers: list[dict[int, None]] = [{} for _ in range(width)]  # positions that it borrows from
        # Owners that stay what they are, but whose flags the input's frees may change on the way here.
        self.carried: dict[Value, bool | None] = {}

    def join(
        self, flags: Sequence[Flag], outer: Sequence[Sequence[Value]], peers: Sequence[Sequence[int]]
    ) -> None:
        for i, flag in enumerate(flags):
            owned = _known(flag)
            before = (self.owned[i], len(self.outer[i]) + len(self.peers[i]))
            self.owned[i] = owned if not self.reached or self.owned[i] is owned else None
            if outer[i] or peers[i]:
                self.outer[i].update(dict.fromkeys(outer[i]))
                self.peers[i].update(dict.fromkeys(peers[i]))
            self.version += before != (self.owned[i], len(self.outer[i]) + len(self.peers[i]))
        self.version += not self.reached
        self.reached = True

    def carry(self, owners: Owners) -> None:
        for owner, flag in owners.items():
            is_new, owned = owner not in self.carried, _known(flag)
            if is_new or self.carried[owner] not in (owned, None):
                self.carried[owner] = owned if is_new else None
                self.version += 1

    def assume_anything(self, positions: Sequence[int]) -> None:
        """For a function that is called before it is planned, or whose signature must show every flag."""
        self.reached = True
        for i in positions:
            self.owned[i] = None


def _known(flag: Flag) -> bool | None:
    return True if flag is TRUE else False if flag is FALSE else None


class Plan:
    """The decisions for the buffers of one allocator in one function."""

    def __init__(self, function: Op, allocator: str, results: Merge) -> None:
        self.function = function
        self.allocator = allocator
        self.results = results
        self.is_finished = False
        self.actions: dict[Block, list[Action]] = {}  # the last visit of a block replaces the earlier ones
        self.merges: dict[Channel, Merge] = {}
        self.indicators: dict[Value, Pending] = {}
        self.carried_indicators: dict[tuple[Block | Op, Value], Pending] = {}
        self.returned: dict[Op, tuple[Sequence[Flag], Sequence[Sequence[int]]]] = {}  # flags and peers
        # Guesses about the input's own deallocation, which the checker must then confirm: that these ops free
        # none of these owners, and that these pass on an address only to compare it.
        self.doubtful_frees: dict[Op, list[Value]] = {}
        self.doubtful_addresses: dict[Op, None] = {}

    def indicator(self, value: Value) -> Pending:
        """The flag that arrives together with this block argument or result."""
        if value not in self.indicators:
            self.indicators[value] = Pending()
        return self.indicators[value]

    def carried_flags(self, merge: Merge, place: Block | Op) -> Owners:
        """The flags of a merge's carried owners, in a block that it leads to or after its op."""
        return {
            owner: self.carried_indicators.setdefault((place, owner), Pending())
            if owned is None
            else (TRUE if owned else FALSE)
            for owner, owned in merge.carried.items()
        }


class Ledger:
    """Who borrows from whom. A value's loans are fixed where it is defined."""

    def __init__(self, root: Callable[[Value], Value], pinned: Mapping[Value, object]) -> None:
        self.root = root
        self.pinned = pinned  # owners that are stored in memory, and so live to the end of their region
        self.lodgers: Set[Value] = frozenset()  # owners that only pass through the regions being walked
        self._loans: dict[Value, Loans] = {}
        self._borrowers: dict[Value, dict[Value, None]] = {}

    def loans(self, value: Value) -> Mapping[Value, Flag | None]:
        return self._loans.get(self.root(value), NO_LOANS)

    def lend(self, value: Value, loans: Loans) -> None:
        self._loans[value] = loans
        for owner in loans:
            self._borrowers.setdefault(owner, {})[value] = None

    def is_known(self, owner: Value) -> bool:
        return owner in self._borrowers

    def is_needed(self, owner: Value, is_live: IsLive) -> bool:
        if owner in self.pinned or owner in self.lodgers:
            return True
        # The latest borrower is the likeliest to be alive.
        return any(map(is_live, reversed(self._borrowers[owner])))
