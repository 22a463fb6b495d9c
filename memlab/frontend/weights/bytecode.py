"""Lifts weights out of bytecode, so that the opt tool prints the stand-ins that lifted text has.

A long dense attribute becomes a reference to a resource that has no blob, and a long blob gets short data.
A blob that asks for more alignment than the tool's standard input has carries the number in its data instead.
The format is described at https://mlir.llvm.org/docs/BytecodeFormat/.
"""

from __future__ import annotations

from collections.abc import Container, Iterator

from memlab.files import Data
from memlab.frontend.weights import lifting
from memlab.weights import Literal, intern

_STRINGS, _DIALECTS, _ATTRIBUTES, _ATTRIBUTE_SIZES, _RESOURCES, _RESOURCE_SIZES = 0, 1, 2, 3, 5, 6
_IS_ALIGNED, _PADDING = 0x80, b"\xcb"
_DENSE_RESOURCE, _DENSE = 16, 18  # among the attributes of the builtin dialect
_BLOB = 0  # among the kinds of resource
_VERSIONS = range(1, 7)
_MAGIC_BYTES = 4
_INPUT_ALIGNMENT = 8
_ALIGNMENT_FOLLOWS = b"memlab: the alignment follows"


def lift_bytecode(data: Data, kept: set[Literal], left: Container[Literal] = ()) -> bytes:
    """The data with stand-ins for all literals but those `left`, or as it is if it is not understood."""
    try:
        lifted = _Lifted(data, left)
    except (ValueError, LookupError):
        return data[:]
    kept |= lifted.literals
    return lifted.joined() if lifted.literals or lifted.is_realigned else data[:]


def with_own_alignments(resources: str) -> str:
    """For the resources that the tool prints of lifted bytecode."""
    return resources.replace(f'"0x01000000{_ALIGNMENT_FOLLOWS.hex().upper()}', '"0x')


def _varint(number: int) -> bytes:
    """The count of trailing zero bits tells how many bytes follow the first."""
    size = max(-(-number.bit_length() // 7), 1)
    if size > 8:
        return b"\0" + number.to_bytes(8, "little")
    return ((number << 1 | 1) << size - 1).to_bytes(size, "little")


def _varints(*numbers: int) -> bytes:
    return b"".join(map(_varint, numbers))


class _Span:
    """The bytes from `at` to `end`, which are read from the front."""

    def __init__(self, data: Data, at: int, end: int) -> None:
        self.data, self.at, self.end = data, at, end

    def __len__(self) -> int:
        return self.end - self.at

    def __bytes__(self) -> bytes:
        return self.data[self.at : self.end]

    def copy(self) -> _Span:
        return _Span(self.data, self.at, self.end)

    def take(self, size: int) -> _Span:
        if size > len(self):
            raise ValueError("the bytecode ends too early")
        self.at += size
        return _Span(self.data, self.at - size, self.at)

    def byte(self) -> int:
        return self.data[self.take(1).at]

    def varint(self) -> int:
        first = self.data[self.at]
        size = (first & -first).bit_length()
        return int.from_bytes(bytes(self.take(size or 9)), "little") >> (size or 8)

    def align(self, alignment: int) -> None:
        if alignment.bit_count() != 1 or alignment > 1 << 16:
            raise ValueError("no alignment of a buffer")
        self.take(-self.at % alignment)

    def section(self) -> tuple[int, _Span]:
        code, size = self.byte(), self.varint()
        self.align(self.varint() if code & _IS_ALIGNED else 1)
        return code & ~_IS_ALIGNED, self.take(size)


class _Lifted:
    """`_changed` has the new content of sections."""

    def __init__(self, data: Data, left: Container[Literal]) -> None:
        self.literals: set[Literal] = set()
        self.is_realigned = False
        self._left = left
        rest = _Span(data, _MAGIC_BYTES, len(data))
        if rest.varint() not in _VERSIONS:
            raise ValueError("an unknown version")
        while rest.byte():  # the name of the producer
            pass
        self._header = data[: rest.at]
        self._sections: dict[int, _Span] = {}
        while rest:
            code, section = rest.section()
            if self._sections.setdefault(code, section) is not section:
                raise ValueError("a section is there twice")
        self._changed: dict[int, bytes] = {}
        self._strings = self._read_strings()
        self._builtin = list(self._dialects()).index(b"builtin\0")
        self._handles = 0
        self._lift_blobs()
        self._lift_attributes()

    def joined(self) -> bytes:
        data = bytearray(self._header)
        for code in {**self._sections, **self._changed}:
            content = self._changed[code] if code in self._changed else bytes(self._content(code))
            data += bytes([code | _IS_ALIGNED]) + _varints(len(content), _INPUT_ALIGNMENT)
            data += _PADDING * (-len(data) % _INPUT_ALIGNMENT) + content
        return bytes(data)

    def _content(self, code: int) -> _Span:
        return self._sections[code].copy()

    def _read_strings(self) -> list[bytes]:
        section = self._content(_STRINGS)
        sizes = [section.varint() for _ in range(section.varint())]
        return [bytes(section.take(size)) for size in reversed(sizes)]

    def _dialects(self) -> Iterator[bytes]:
        section = self._content(_DIALECTS)
        for _ in range(section.varint()):
            name, has_version = divmod(section.varint(), 2)
            if has_version:
                section.section()
            yield self._strings[name]

    def _literal(self, span: _Span) -> Literal | None:
        if 2 * len(span) < lifting.FEWEST_DIGITS:
            return None
        literal = intern(span.data, span.at, span.end, is_raw=True)
        if literal in self._left:
            return None
        self.literals.add(literal)
        return literal

    def _lift_blobs(self) -> None:
        """The resources of tools come first. Those of dialects are numbered, and attributes refer to them."""
        if _RESOURCE_SIZES not in self._sections:
            self._changed |= {_RESOURCE_SIZES: _varint(0), _RESOURCES: b""}
            return
        index, resources = self._content(_RESOURCE_SIZES), self._content(_RESOURCES)
        of_tools = index.varint()
        new_index, new = bytearray(_varint(of_tools)), bytearray()
        while index:
            owner, count, of_tools = index.varint(), index.varint(), of_tools - 1
            self._handles += count if of_tools < 0 else 0
            new_index += _varints(owner, count)
            for _ in range(count):
                key, entry, kind, start = (
                    index.varint(),
                    resources.take(index.varint()),
                    index.byte(),
                    len(new),
                )
                if kind == _BLOB and entry:
                    alignment, size = entry.varint(), entry.varint()
                    entry.align(alignment)
                    blob = entry.take(size)
                    literal = self._literal(blob) if of_tools < 0 and owner == self._builtin else None
                    content = bytes.fromhex(literal.as_blob) if literal else bytes(blob)
                    if alignment > _INPUT_ALIGNMENT:
                        content = _ALIGNMENT_FOLLOWS + alignment.to_bytes(4, "little") + content
                        alignment, self.is_realigned = 1, True
                    new += _varints(alignment, len(content))
                    new += _PADDING * (-len(new) % alignment) + content
                new += bytes(entry)
                new_index += _varints(key, len(new) - start) + bytes([kind])
        self._changed |= {_RESOURCE_SIZES: bytes(new_index), _RESOURCES: bytes(new)}

    def _lift_attributes(self) -> None:
        """The two sections list the attributes and then the types, in groups by dialect."""
        index, entries = self._content(_ATTRIBUTE_SIZES), self._content(_ATTRIBUTES)
        attributes, types = index.varint(), index.varint()
        new_index, new = bytearray(_varints(attributes, types)), bytearray()
        handles: dict[Literal, int] = {}
        while attributes > 0:
            dialect, count = index.varint(), index.varint()
            attributes -= count
            new_index += _varints(dialect, count)
            for _ in range(count):
                size, is_encoded = divmod(index.varint(), 2)
                entry = entries.take(size)
                is_builtin = is_encoded and dialect == self._builtin
                content = (is_builtin and self._stand_in(entry.copy(), handles)) or bytes(entry)
                new += content
                new_index += _varint(2 * len(content) + is_encoded)
        self._changed[_ATTRIBUTE_SIZES] = bytes(new_index) + bytes(index)
        self._changed[_ATTRIBUTES] = bytes(new) + bytes(entries)
        if handles:
            self._declare(list(handles))

    def _stand_in(self, attribute: _Span, handles: dict[Literal, int]) -> bytes | None:
        if 2 * len(attribute) < lifting.FEWEST_DIGITS or attribute.varint() != _DENSE:
            return None
        type_, size = attribute.varint(), attribute.varint()
        literal = self._literal(attribute) if size == len(attribute) else None
        if literal is None:
            return None
        return _varints(_DENSE_RESOURCE, type_, handles.setdefault(literal, self._handles + len(handles)))

    def _declare(self, literals: list[Literal]) -> None:
        """Adds a resource without a blob for each."""
        keys = range(len(self._strings), len(self._strings) + len(literals))
        self._changed[_RESOURCE_SIZES] += _varints(self._builtin, len(keys))
        self._changed[_RESOURCE_SIZES] += b"".join(_varints(key, 0) + bytes([_BLOB]) for key in keys)
        strings = [*self._strings, *(f"{literal.resource}\0".encode() for literal in literals)]
        self._changed[_STRINGS] = _varints(len(strings), *map(len, reversed(strings))) + b"".join(strings)
