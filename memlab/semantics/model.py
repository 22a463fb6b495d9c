"""What a contract can say about an op, and what that comes to for one particular op."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from memlab.ir import Op

# Allocators. Any other string names one of the user's own.
HEAP, STACK, GPU, GLOBAL = "heap", "stack", "gpu", "global"

# In a region edge: before the op as a source, after it as a target.
PARENT = -1

# Operands or results: a position (negative from the end), "all", a slice such as "1:",
# "segment 2" (a group of operandSegmentSizes), a list of those, or a function of the op.
Selector = int | str | Sequence[int | str] | Callable[[Op], Sequence[int]]

# A size: a number, "shape", "operand 1", "attribute size", a list of those to multiply, or a function of
# the op that gives one of these or None.
Bytes = int | str | Sequence[int | str] | Callable[[Op], Any] | None

ORDERING_FACTS = ("signals", "after", "awaits", "stream", "joins")

_NOTHING: Mapping[Any, Any] = {}


class Role(Enum):
    """Meanings that go beyond reading, writing and aliasing."""

    PLAIN = auto()
    MODULE = auto()  # holds symbols; its region does not run
    FUNCTION = auto()
    CALL = auto()  # of the `callee` attribute or, without one, of operand 0
    RETURN = auto()
    YIELD = auto()  # leaves a region, forwarding the operands in `forwards`
    BRANCH = auto()  # goes to a successor; with several, operand 0 chooses
    CONSTANT = auto()
    SELECT = auto()  # operand 0 chooses between operands 1 and 2
    CLONE = auto()
    REALLOC = auto()
    CONDITIONAL_FREE = auto()  # bufferization.dealloc: buffers, conditions and retained values
    ADDRESS = auto()  # the aligned pointer of operand 0, as an integer
    LOAD = auto()  # a result that is a buffer comes out of memory
    STORE = auto()
    COPY = auto()  # from the operand that it reads to the one that it writes
    GLOBAL = auto()  # the result is the buffer of the symbol in the `name` attribute
    ASSERT = auto()


class RegionFlow(NamedTuple):
    """How control and values pass through an op's regions.

    `kind` is one of:
      choice  exactly one region runs; an empty one does nothing (scf.if)
      loop    the region runs any number of times, carrying values (scf.for)
      while   region 0 runs, then leaves or goes to region 1 and back (scf.while)
      once    the region runs once (scf.execute_region)
      body    the regions run any number of times while the op does, perhaps in parallel, and
              pass no buffers in or out (scf.parallel, linalg.generic)
      graph   control follows `edges`, pairs of region numbers or PARENT
    """

    kind: str
    operands: Selector = ()  # forwarded on entry; they must be the op's last operands
    leading_arguments: int = 0  # region arguments that nothing is forwarded to, such as an induction variable
    edges: Sequence[tuple[int, int]] = ()
    scopes_stack: bool = False  # stack buffers made inside end when the region does

    def edges_of(self, op: Op) -> Sequence[tuple[int, int]]:
        if self.kind == "choice":
            targets = [i if region.blocks else PARENT for i, region in enumerate(op.regions)]
            return [(PARENT, i) for i in targets] + [(i, PARENT) for i in targets if i != PARENT]
        return _EDGES.get(self.kind, self.edges)


_EDGES: Mapping[str, Sequence[tuple[int, int]]] = {
    "loop": ((PARENT, 0), (PARENT, PARENT), (0, 0), (0, PARENT)),
    "while": ((PARENT, 0), (0, 1), (0, PARENT), (1, 0)),
    "once": ((PARENT, 0), (0, PARENT)),
    "body": (),
}
REGION_KINDS = ("choice", *_EDGES, "graph")


class Access(NamedTuple):
    """Where an op that loads or stores keeps its buffer, indices and value."""

    buffer: int
    value: int | None = None  # the operand that is stored; None if the value is the result
    map: str = ""  # the attribute whose affine map turns the operands after the buffer into indices


class Contract(NamedTuple):
    """Separate facts about an op or an external function. What is not listed does not happen.

    Selectors pick out buffers only, so `reads="all"` suits an op that also takes integers.
    """

    reads: Selector = ()
    writes: Selector = ()
    frees: Selector = ()
    captures: Selector = ()  # operands that stay reachable after the op, such as a buffer that it stores
    lingers: Selector = ()  # operands that it goes on using until some later op, as a DMA does
    fresh: Selector = ()  # results that are new allocations
    allocator: str = HEAP  # of the fresh results and the freed operands
    views: Mapping[int, int] | Callable[[Op], Mapping[int, int]] = _NOTHING  # result: operand
    shifts: bool = False  # the views have another aligned pointer than their source
    overwrites: Mapping[int, int] = _NOTHING  # result: the operand whose buffer it takes over and writes
    aliases: Mapping[int, Selector] = _NOTHING  # result: the operands of which it may be any one
    handles: Selector = ()  # results that are no buffers but refer to the operands: tensors, tokens, pointers
    signals: Selector = ()  # results that are tokens: the op's uses are pending until one is waited on
    after: Selector = ()  # the tokens or queues whose work ends before this op's begins
    awaits: Selector = ()  # those that it blocks the host for
    stream: Selector = ()  # the stream that it runs on, after earlier work there and until a wait for it
    joins: Selector = ()  # a group or tag that stands for its work from now on, but orders nothing
    # written operand: read operands that may be the very same buffer. The op must set every element.
    in_place: Mapping[int, Selector] | Callable[[Op], Mapping[int, Selector]] = _NOTHING
    regions: RegionFlow | None = None
    forwards: Selector = "all"  # of a terminator
    role: Role = Role.PLAIN
    access: Access | None = None
    # The hooks of the ownership pass; docs/contracts.md describes their arguments.
    deallocate: Callable[[Op, Any], None] | None = None
    indicator: Callable[[Op, Any], Any] | None = None
    bytes: Bytes = None  # the size of each fresh result that is no memref

    @property
    def orders(self) -> bool:
        """Whether it has any ordering fact."""
        return any(getattr(self, name) != () for name in ORDERING_FACTS)


class Effects(NamedTuple):
    """A contract applied to one op. Every number is the position of a buffer operand or result."""

    table: object
    contract: Contract
    role: Role
    known: bool = True  # False: no contract covers what this op does with buffers
    declared: bool = True  # False: the op has no contract, or calls a function that has none
    touches_buffers: bool = False  # has a buffer operand or result
    reads: tuple[int, ...] = ()
    writes: tuple[int, ...] = ()
    frees: tuple[int, ...] = ()
    captures: tuple[int, ...] = ()
    lingers: tuple[int, ...] = ()  # used until a wait that names no token of this op
    fresh: tuple[int, ...] = ()
    views: tuple[tuple[int, int], ...] = ()  # (result, operand), those of `overwrites` too
    aliases: tuple[tuple[int, tuple[int, ...]], ...] = ()  # (result, operands)
    handles: tuple[int, ...] = ()  # positions of results that are not buffers

    @property
    def allocator(self) -> str:
        return self.contract.allocator

    @property
    def runs_one_region(self) -> bool:
        """Whether exactly one of the op's regions runs, and only once."""
        return self.contract.regions is not None and self.contract.regions.kind in ("choice", "once")
