"""What a gap is, and the tests of types and names that the rules share."""

from __future__ import annotations

import re
from typing import NamedTuple

from memlab.ir import Op, Type, Value
from memlab.ir.types import TypeKind
from memlab.semantics.model import Contract

_NONE = Type("none")

# Names are matched in part, since each runtime has its own prefix. `_Zd`, `_Zn` and `??` are C++ operators.
NEW = r"|^(_Zn[wa]|\?\?(2|_U))"
_DELETE = r"|^(_Zd[la]|\?\?(3|_V)|del[A-Z])"
FREES = re.compile(r"(?i:free(?!z)|dealloc|realloc|delete|destroy|release|munmap|drop_?ref)" + _DELETE)
ALLOCATES = re.compile(r"(?i:alloc|memalign|mmap|sbrk|strn?dup)" + NEW)
EARLIER = "check the program at a stage before it is lowered to this"


class Gap(NamedTuple):
    op: Op
    reason: str
    remedy: str
    may_free: bool = False  # so what looks like a leak may be none
    hides_buffers: bool = False  # it gives buffers of unknown origin, so no run can go past it


def _is_reference(type_: Type) -> bool:
    """Whether values of a type may refer to memory without being buffers."""
    element = type_.element
    return element.is_of_a_dialect or (element.kind is TypeKind.OTHER and element is not _NONE)


def references(values: list[Value]) -> list[Type]:
    return [value.type for value in values if not value.type.is_buffer and _is_reference(value.type)]


def resources(values: list[Value]) -> list[Type]:
    """The types of those that only a user's contracts or the sparsifier make buffers."""
    return [value.type for value in values if value.type.is_resource and not value.type.is_raw]


def may_be_address(type_: Type) -> bool:
    return type_.is_buffer or type_.is_tensor or type_.integer_bits >= 32 or _is_reference(type_)


def changes_lifetimes(contract: Contract) -> bool:
    return any(fact != () for fact in (contract.fresh, contract.frees, contract.captures, contract.lingers))


def gives_buffers(op: Op) -> bool:
    return any(result.type.is_buffer for result in op.results)
