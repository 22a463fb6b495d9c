"""The structs and arrays of the LLVM dialect: their members, and where these lie on a 64-bit target."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from memlab.ir.syntax import split_list
from memlab.ir.types import Type, TypeKind

POINTER, I64 = Type("!llvm.ptr"), Type("i64")
WORD = 8  # the bytes of either
MOST_FIELDS = 1024

_ARRAY = re.compile(r"!llvm\.array<(\d+) x (.*)>", re.S)
_STRUCT = re.compile(r'!llvm\.struct<(?:"[^"]*", )?(packed )?\((.*)\)>', re.S)
_FUNCTION = re.compile(r"!llvm\.func<(.*?) \((.*)\)>", re.S)
_SHORT_FORMS = ("ptr", "array<", "struct<")


class Layout(NamedTuple):
    """A struct has `members`, each with its offset. An array has `length` times its `element`."""

    bytes: int
    alignment: int
    members: Sequence[tuple[int, Type]] = ()
    element: Type | None = None
    length: int = 0


class Field(NamedTuple):
    """A number, vector or pointer within a struct or array. `position` is as `extractvalue` has it."""

    position: tuple[int, ...]
    offset: int
    type: Type


def _member(text: str) -> Type:
    return Type(f"!llvm.{text}" if text.startswith(_SHORT_FORMS) else text)


@lru_cache(maxsize=1 << 12)
def layout(type_: Type) -> Layout | None:
    """None for a type of unknown size."""
    if array := _ARRAY.fullmatch(type_.text):
        count, element = int(array[1]), _member(array[2])
        each = layout(element)
        return each and Layout(count * each.bytes, each.alignment, (), element, count)
    if struct := _STRUCT.fullmatch(type_.text):
        return _struct_layout([_member(text) for text in split_list(struct[2])], is_packed=bool(struct[1]))
    return Layout(type_.bytes, type_.bytes) if type_.bytes else None


def _struct_layout(types: Sequence[Type], is_packed: bool) -> Layout | None:
    end, alignment, members = 0, 1, []
    for member in types:
        if (each := layout(member)) is None:
            return None
        if not is_packed:
            end, alignment = end + -end % each.alignment, max(alignment, each.alignment)
        members.append((end, member))
        end += each.bytes
    return Layout(end + -end % alignment, alignment, members)


@lru_cache(maxsize=1 << 12)
def fields(type_: Type) -> Sequence[Field] | None:
    """The fields of a struct or array. None for any other type, or for more than `MOST_FIELDS`."""
    form = layout(type_) if type_.kind is TypeKind.AGGREGATE else None
    if form is None or form.length > MOST_FIELDS:
        return None
    members = form.members
    if form.element:
        members = [(i * form.bytes // form.length, form.element) for i in range(form.length)]
    found: list[Field] = []
    for number, (offset, member) in enumerate(members):
        inner = fields(member) if member.kind is TypeKind.AGGREGATE else [Field((), 0, member)]
        if inner is None or len(found) + len(inner) > MOST_FIELDS:
            return None
        found += [Field((number, *field.position), offset + field.offset, field.type) for field in inner]
    return found


@lru_cache(maxsize=1 << 12)
def fields_at(type_: Type, position: tuple[int, ...]) -> slice:
    """Which of a type's `fields` make up the member at a position."""
    inside = [i for i, field in enumerate(fields(type_) or ()) if field.position[: len(position)] == position]
    return slice(inside[0], inside[-1] + 1) if inside else slice(0, 0)


def innermost(type_: Type) -> Type:
    """What an array of arrays is made of."""
    while (form := layout(type_)) and form.element:
        type_ = form.element
    return type_


@lru_cache(maxsize=1 << 12)
def descriptor_rank(type_: Type) -> int | None:
    """The rank of the memref whose descriptor this is: two pointers, an offset, sizes and strides."""
    members = [member for _, member in form.members] if (form := layout(type_)) else []
    if [member.kind for member in members[:3]] != [TypeKind.POINTER, TypeKind.POINTER, TypeKind.INTEGER]:
        return None
    if len(members) == 3:
        return 0
    sizes = layout(members[3])
    return sizes.length if sizes and sizes.element is I64 and members[4:] == [members[3]] else None


def is_unranked_descriptor(type_: Type) -> bool:
    """Whether it is a rank and a pointer to a descriptor."""
    return [field.type for field in fields(type_) or ()] == [I64, POINTER]


def function_results(text: str) -> list[Type]:
    """The result, if any, of an `!llvm.func` type."""
    form = _FUNCTION.fullmatch(text)
    return [_member(form[1])] if form and form[1] != "void" else []
