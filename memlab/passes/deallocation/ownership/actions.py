"""The plan for a function and the actions that it lists. Each action becomes one step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memlab.ir import Block, Op, Value
from memlab.passes.deallocation.ownership.state import Merge, Owners
from memlab.passes.framework.flags import FALSE, TRUE, Flag, Pending
from memlab.semantics.flow import Channel, Sender


class Site(NamedTuple):
    """Just before `op`, unless one of the other fields says otherwise."""

    op: Op
    after: bool = False
    successor: int | None = None  # on the edge to this successor, in a new block
    empty_region: int | None = None  # in this region of the op, which has no block yet


class Note(NamedTuple):
    """A decision that changes no IR."""

    rule: str
    op: Op
    sentence: str
    facts: Mapping[str, Any]


class Release(NamedTuple):
    """Free `buffer` if `condition` holds, unless it is one of `retained`. `kept` then says which it is.

    Before:
        scf.yield %r  // the owner %a ends here, and %r may be %a
    After:
        %r_kept = bufferization.dealloc (%a) if (%a_owned) retain (%r)
        scf.yield %r
    """

    site: Site
    buffer: Value
    condition: Flag
    retained: Sequence[Value]
    kept: Sequence[Pending]
    why: Note


class Define(NamedTuple):
    """Compute a flag once, so that later flags can refer to it.

    Before:
        bufferization.dealloc (%a) if (%c)  // in the input
    After:
        %a_owned = arith.xori %c, %true
        bufferization.dealloc (%a) if (%c)
    """

    site: Site
    flag: Pending
    formula: Flag
    why: Note


class Send(NamedTuple):
    """Pass an ownership indicator for each value of a merge whose ownership is known only at run time.

    Before:
        cf.cond_br %c, ^join(%allocated), ^join(%argument)
        ^join(%r):
    After:
        cf.cond_br %c, ^join(%allocated, %true), ^join(%argument, %false)
        ^join(%r, %r_owned):
    """

    merge: Merge
    sender: Sender
    flags: Sequence[Flag]
    carried: Mapping[Value, Flag] = {}
    empty_region: int | None = None  # of the sender's op; the flags leave by a terminator yet to be made


class MakeOwned(NamedTuple):
    """Unless `owned` holds, clone the operand that `op` returns, or fail an assertion.

    Before:
        return %r
    After:
        %returned = scf.if %r_owned { scf.yield %r } else {
          %clone = bufferization.clone %r
          scf.yield %clone
        }
        return %returned
    """

    op: Op
    position: int
    owned: Flag
    clones: bool


class Within(NamedTuple):
    """Marks the place in the list at which the actions for the regions of `op` are applied."""

    op: Op


Action = Note | Release | Define | Send | MakeOwned | Within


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
        return self.indicators.setdefault(value, Pending())

    def carried_flags(self, merge: Merge, place: Block | Op) -> Owners:
        """The flags of a merge's carried owners, in a block that it leads to or after its op."""
        return {
            owner: self.carried_indicators.setdefault((place, owner), Pending())
            if owned is None
            else (TRUE if owned else FALSE)
            for owner, owned in merge.carried.items()
        }
