"""What SSA values hold during a run.

An integer is a Python int, signed except for `i1`; a float is a Python float rounded to its type; a vector
is a NumPy array; a memref is a `Buffer`, a tensor a `Tensor`, and what was not computed an `Unknown`.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NoReturn

from memlab.interpreter.records.faults import Link
from memlab.interpreter.records.unset import Shadow
from memlab.ir import Op, Type, Value

# The allocator of an entry function's arguments.
BORROWED = "argument"
TENSOR = "tensor"  # the allocator of a tensor's storage
_LONGEST_CHAIN = 64
_POINTER_BYTES = 8

# Besides values, it maps a running linalg op to its loop indices.
Env = dict[Value | Op, Any]
Step = Callable[[Env], Any]
# The key under which the environment holds the loop trips that are active, if only some are.
GUARD: Any = "guard"


class Stop(Exception):
    """Ends the run. Without a reason, a fault has been recorded or the program has exited."""

    def __init__(self, reason: str = "", op: Op | None = None) -> None:
        self.reason = reason
        self.op = op


class Reconsider(Stop):
    """A lifetimes-only run must start again with these ops in its slice."""

    def __init__(self, ops: list[Op]) -> None:
        self.ops = ops


class Unsupported(Exception):
    """This op, or this form of it, cannot be computed."""


class Unchecked(Exception):
    """An access left its allocation while bounds are not being checked."""


# What a step raises when it cannot compute. The last three come of handing an `Unknown` to Python.
CANNOT_COMPUTE = (Unsupported, Unchecked, ZeroDivisionError, TypeError, AttributeError, struct.error)


class Unknown:
    """A value that was not computed, because of `op`.

    Sums and products absorb it, so a view at an unknown offset is still a view. Anything else raises
    TypeError, upon which the machine falls back on the op's contract.
    """

    __slots__ = ("op", "reason")

    def __init__(self, op: Op, reason: str = "") -> None:
        self.op = op
        self.reason = reason

    def __repr__(self) -> str:
        return "?"

    def _absorb(self, _: object) -> Unknown:
        return self

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("the value is not known")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _absorb
    __bool__ = __eq__ = __ne__ = __array__ = _refuse


class Allocation:
    """One block of memory, from step `born` until step `ended` (None while it lives).

    `number` counts from 0 in order of birth. `op` made it and `value` is its first name. `last_use` is the
    step of its latest access. `free_op` ended it.
    """

    __slots__ = (
        *("address", "allocator", "born", "bytes", "constant", "data", "ended", "fill", "free_name"),
        *("free_op", "grows", "last_name", "last_use", "number", "objects", "op", "stack", "unknown"),
        *("backing", "late_use", "owner_is_unknown", "unset", "value"),
    )

    def __init__(self, number: int, op: Op, value: Value, allocator: str, size: int, born: int) -> None:
        self.number = number
        self.op = op
        self.value = value
        self.allocator = allocator
        self.bytes = size
        self.born = born
        self.ended: int | None = None
        self.free_op: Op | None = None
        self.last_use: int | None = None
        # The kind, op and name of that access. While it is set, these two are all that an access changes.
        self.late_use: tuple[str, Op, Value] | None = None
        self.address = 0
        self.constant = False
        self.owner_is_unknown = False  # it came out of memory or a cast, and may be the program's to free
        self.grows = False  # the caller left its size open, so it is as large as its views need
        self.backing: tuple[Allocation, ...] = ()  # the buffers that a tensor may be, once bufferized
        self.stack: Any = None  # the calls under way at its birth
        self.free_name: Name | None = None
        self.last_name: Name | None = None
        self.data: Any = None  # the bytes, made on first need
        self.fill: Callable[[], None] | None = None  # gives them their first contents
        self.objects: dict[int, Any] | None = None  # elements that are not numbers, by byte offset
        self.unknown: Unknown | None = None  # why the contents cannot be trusted
        self.unset: Shadow | None = None  # which bytes nothing has set, if there may be any

    @property
    def name(self) -> str:
        return repr(self.value)

    @property
    def generated(self) -> str:
        """The pass that made the allocating op, or "" if it is the user's."""
        return self.op.generated.pass_name if self.op.generated else ""

    def __repr__(self) -> str:
        facts = f"{self.bytes:,} bytes, {self.allocator}, line {self.op.line}"
        return f"<Allocation {self.number}: {self.name}, {facts}>"


# (value, op, how, the name before it, length of the chain)
Name = tuple[Value, Op, str, Any, int]


class Buffer:
    """A memref descriptor. `shift` is in bytes, from the allocation's start to the aligned pointer."""

    __slots__ = ("allocation", "name", "offset", "shift", "sizes", "strides")

    def __init__(
        self,
        allocation: Allocation,
        shift: int,
        offset: int,
        sizes: Sequence[int],
        strides: Sequence[int],
        name: Name,
    ) -> None:
        self.allocation = allocation
        self.shift = shift
        self.offset = offset
        self.sizes = sizes
        self.strides = strides
        self.name = name

    def __repr__(self) -> str:
        return f"<buffer {'x'.join(map(str, self.sizes)) or '()'} of {self.allocation.name}>"

    def renamed(self, value: Value, op: Op, how: str) -> Buffer:
        """The same descriptor under one more name."""
        name = self.name
        if name[4] >= _LONGEST_CHAIN:
            first = name
            while first[3]:
                first = first[3]
            name = (name[0], name[1], "...", first, 2)
        self.allocation.last_name = name = (value, op, how, name, name[4] + 1)
        return Buffer(self.allocation, self.shift, self.offset, self.sizes, self.strides, name)

    def reach(self) -> tuple[int, int]:
        """The lowest and highest element that it covers, counted from the aligned pointer."""
        spans = [(size - 1) * stride for size, stride in zip(self.sizes, self.strides)]
        return self.offset + sum(s for s in spans if s < 0), self.offset + sum(s for s in spans if s > 0)

    def byte_offsets(self, width: int) -> Iterator[int]:
        """Where each element starts within the allocation, in row-major order."""
        axes = [[i * stride for i in range(size)] for size, stride in zip(self.sizes, self.strides)]
        return (self.shift + (self.offset + sum(parts)) * width for parts in product(*axes))


class Tensor(Buffer):
    """A view of storage that nothing writes once the op that made it has run."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<tensor {'x'.join(map(str, self.sizes)) or '()'}>"


def has_descriptor(value: Value) -> bool:
    """Whether a run keeps the value's elements in an allocation, at strides."""
    return value.type.is_memref or value.type.is_tensor


def element_width(buffer_type: Type) -> int:
    return buffer_type.shaped.element.bytes or _POINTER_BYTES


def stop_for(unknown: Unknown, op: Op) -> Stop:
    cause = unknown.reason or f"{unknown.op.name} was not computed"
    return Stop(
        cause if unknown.op is op else f"{cause}, and {op.name} on line {op.line} depends on it", unknown.op
    )


def stop_for_owner(value: Value, op: Op) -> Stop:
    return Stop(f"{value!r} comes out of memory or a cast that does not show who allocated it", op)


def chain_of(name: Name | None) -> list[Link]:
    links = []
    while name:
        links.append(Link(*name[:3]))
        name = name[3]
    return links[::-1]


def unknown_part(value: Any) -> Unknown | None:
    """The value if it is unknown, or what is unknown about a buffer's layout."""
    parts = (value.offset, value.shift, *value.sizes, *value.strides) if type(value) is Buffer else (value,)
    return next((part for part in parts if type(part) is Unknown), None)
