"""What the planner knows as it walks a function.

An *owner* is a value that must free its allocation if its flag holds. No allocation has two owners at once.
Every other value *borrows*: it may be the allocation of certain owners, and keeps them alive while it lives.
Views count as the value that they view, so only roots appear here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set

from memlab.ir import Value
from memlab.passes.framework.flags import FALSE, TRUE, Flag
from memlab.semantics.flow import Channel

# The owners that the current block must free or pass on, with their flags.
Owners = dict[Value, Flag]
# For each owner whose allocation a value may be: when it is, or None if only the pointers can tell.
Loans = dict[Value, Flag | None]
IsLive = Callable[[Value], bool]

NO_LOANS: Mapping[Value, Flag | None] = {}


class Merge:
    """The join of the ownership that all senders of a channel pass, by position. It grows monotonically."""

    def __init__(self, channel: Channel, width: int) -> None:
        self.channel = channel
        self.reached = False
        self.version = 0
        self.owned: list[bool | None] = [False] * width  # None: known only at run time
        self.outer: list[dict[Value, None]] = [{} for _ in range(width)]  # owners that the value borrows from
        self.peers: list[dict[int, None]] = [{} for _ in range(width)]  # positions that it borrows from
        # Owners that are not passed as values, but whose flags the input's frees may change on the way here.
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
        """Make ownership dynamic at these positions, as for a function called before it is planned."""
        self.reached = True
        for i in positions:
            self.owned[i] = None


def _known(flag: Flag) -> bool | None:
    return True if flag is TRUE else False if flag is FALSE else None


class Ledger:
    """Who borrows from whom. A value's loans are fixed where it is defined."""

    def __init__(self, root: Callable[[Value], Value], pinned: Mapping[Value, object]) -> None:
        self.root = root
        self.pinned = pinned  # owners that are stored in memory, and so live to the end of their region
        self.passing: Set[Value] = frozenset()  # owners that only pass through the regions being walked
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
        if owner in self.pinned or owner in self.passing:
            return True
        # The latest borrower is the likeliest to be alive.
        return any(map(is_live, reversed(self._borrowers[owner])))
