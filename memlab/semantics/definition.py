"""What a dialect's module says about an op: its contract, and decoders for its operands and attributes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from memlab.ir import Op, Value
from memlab.semantics.geometry import Size as Size
from memlab.semantics.geometry import View
from memlab.semantics.model import Contract, RegionFlow, Role
from memlab.semantics.predicates import Predicate


class AffineBound(NamedTuple):
    """Some results of an affine map. A lower bound is the greatest of them, and an upper bound the least."""

    map: str
    operands: Sequence[Value]
    results: slice = slice(None)


class Axis(NamedTuple):
    """An induction variable goes from `lower` up to, and not including, `upper`."""

    lower: Size | AffineBound
    upper: Size | AffineBound
    step: Size


class Loop(NamedTuple):
    """A counted loop. The first arguments of its body are the induction variables, one for each axis."""

    axes: Sequence[Axis]
    initial: Sequence[Value] = ()  # the first values of what it carries or reduces
    is_parallel: bool = False
    is_unsigned: bool = False
    reductions: Sequence[str] = ()  # an `AtomicRMWKind` for each result, if no region combines them
    may_descend: bool = False  # whether a negative step counts down, where otherwise it is undefined


class Choice(NamedTuple):
    """What picks an op's successor or region. A condition picks number 0 if it holds, and 1 if not.

    The condition is the one operand, or that the operands lie in `affine_set`. A switch has `cases` instead:
    number 0 is the default, and number i + 1 is picked when the operand equals `cases[i]`.
    """

    operands: Sequence[Value]
    cases: Sequence[int] | None = None
    cases_attribute: str = ""
    affine_set: str = ""


def by_condition(op: Op) -> Choice:
    return Choice(op.operands[:1])


def by_cases(attribute: str) -> Callable[[Op], Choice]:
    return lambda op: Choice(op.operands[:1], op.integers(attribute), attribute)


class Unfollowed(NamedTuple):
    """What an op does beyond its contract. It becomes a `Gap`, whose reason starts with the op's name."""

    reason: str
    remedy: str
    applies: Callable[[Op], bool] = lambda op: True
    may_free: bool = False
    hides_buffers: bool = False


class Definition(NamedTuple):
    """A user may replace an op's contract. Its decoders stay, because they follow from its syntax."""

    contract: Contract | None = None  # None leaves it to the dialect's `*` entry
    predicate: Callable[[Op], Predicate] | None = None
    loop: Callable[[Op], Loop] | None = None
    choice: Callable[[Op], Choice] | None = None
    sizes: Callable[[Op], list[Size]] | None = None  # of the buffer that it allocates as result 0
    view: View | None = None
    is_dim: bool = False  # gives the size of operand 0 along the axis in operand 1
    is_unreachable: bool = False
    only_successor: int | None = None  # where control goes on, if the others are for the runtime
    needs_own_memory: bool = False  # may promise that no other buffer shares the memory of an operand
    owns_region_buffers: bool = False  # the buffers among its region's arguments are new, not its operands
    unfollowed: Unfollowed | None = None


# A key lists op names with spaces between them, and `dialect.*` stands for the rest of a dialect.
Ops = Mapping[str, Contract | Definition]

PURE = Contract()
READS = Contract(reads="all")
WRITES = Contract(writes="all")
UPDATES = Contract(reads="all", writes="all")
# A transfer's tag is its last buffer.
DMA = UPDATES._replace(joins=lambda op: [i for i, v in enumerate(op.operands) if v.type.is_buffer][-1:])
DMA_WAIT = UPDATES._replace(awaits=0)
VIEW = Contract(views={0: 0})
YIELD = Contract(role=Role.YIELD)
RETURN = Contract(role=Role.RETURN)
FUNCTION = Contract(role=Role.FUNCTION)
MODULE = Contract(role=Role.MODULE)
CHOICE = Contract(regions=RegionFlow("choice"))
BODY = RegionFlow("body")
HAS_BODY = Contract(regions=BODY)
HAS_SCOPED_BODY = Contract(regions=RegionFlow("body", scopes_stack=True))
