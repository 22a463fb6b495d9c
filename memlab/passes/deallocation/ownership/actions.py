"""What a plan asks for. Each action becomes one step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.ir import Op, Value
from memlab.passes.framework.flags import Flag, Pending
from memlab.semantics.flow import Sender

if TYPE_CHECKING:
    from memlab.passes.deallocation.ownership.state import Merge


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
    """Free `buffer` if `condition` holds, unless it is one of `retained`. `kept` then says which it is."""

    site: Site
    buffer: Value
    condition: Flag
    retained: Sequence[Value]
    kept: Sequence[Pending]
    why: Note


class Define(NamedTuple):
    """Compute a flag once, where many later ones build on it."""

    site: Site
    flag: Pending
    formula: Flag
    why: Note


class Send(NamedTuple):
    """Pass on one flag for each position and carried owner of the merge that is known only at run time."""

    merge: Merge
    sender: Sender
    flags: Sequence[Flag]
    carried: Mapping[Value, Flag] = {}
    empty_region: int | None = None  # of the sender's op; the flags leave by a terminator yet to be made


class MakeOwned(NamedTuple):
    """Unless `owned` holds, clone the operand that `op` returns, or fail an assertion."""

    op: Op
    position: int
    owned: Flag
    clones: bool


class Within(NamedTuple):
    """The actions of the blocks within `op` come here."""

    op: Op


Action = Note | Release | Define | Send | MakeOwned | Within
