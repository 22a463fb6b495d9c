"""A model's weights, kept out of its text. A short stand-in takes the place of each long hex literal.

    dense<"0x0000803F...">        =>  dense_resource<memlab_weights_KEY>
    blob: "0x040000000000803F..."  =>  blob: "0x04000000MARKKEY"

Stand-ins are valid MLIR, and two are equal exactly if their literals are. A `Source` keeps its own alive.
"""

from __future__ import annotations

import re
import threading
import zlib
from collections.abc import Container, Iterator
from itertools import count
from mmap import mmap
from weakref import WeakValueDictionary

_RESOURCE = "memlab_weights_"
DENSE_PREFIX = f"dense_resource<{_RESOURCE}"
# Longer than the blobs that a listing shows, so that it elides the stand-in as it would the blob.
_BLOB_MARK = b"memlab keeps these weights apart".hex().upper()
_KEY = "[0-9A-F]{24}"
_STAND_IN = re.compile(rf"{DENSE_PREFIX}({_KEY})>|{_BLOB_MARK}({_KEY})")
_DENSE_STAND_IN = re.compile(rf"{DENSE_PREFIX}{_KEY}>")
_SAMPLE_DIGITS = 1024
_CHUNK_DIGITS = 1 << 16


class Literal:
    """Upper-case hex digits, which stay in the bytes that they were read in. Bytecode has them raw."""

    def __init__(self, data: bytes | mmap, start: int, end: int, is_raw: bool) -> None:
        self._data, self._start, self._is_raw = data, start, is_raw
        self._view = memoryview(data)[start:end]
        self.key = ""

    def __len__(self) -> int:
        return len(self._view) << self._is_raw

    @property
    def resource(self) -> str:
        return _RESOURCE + self.key

    @property
    def as_dense(self) -> str:
        return f"{DENSE_PREFIX}{self.key}>"

    @property
    def as_blob(self) -> str:
        return _BLOB_MARK + self.key

    def digits(self, start: int, end: int) -> str:
        if self._is_raw:
            return self._view[start // 2 : end // 2].hex().upper()
        return str(self._view[start:end], "ascii")

    def chunks(self, most: int | None = None) -> Iterator[str]:
        end = len(self) if most is None else min(most, len(self))
        return (self.digits(at, min(at + _CHUNK_DIGITS, end)) for at in range(0, end, _CHUNK_DIGITS))

    def repeats(self, digits: int) -> bool:
        """Whether it is its first `digits`, over and over."""
        return self._starts_with(self._view[digits >> self._is_raw :])

    def equals(self, other: Literal) -> bool:
        """The other must be as long."""
        if self._is_raw != other._is_raw:
            return all(a == b for a, b in zip(self.chunks(), other.chunks()))
        is_same = self._data is other._data and self._start == other._start
        return is_same or self._starts_with(other._view)

    def _starts_with(self, view: memoryview) -> bool:
        pieces = (
            (self._start + at, view[at : at + _CHUNK_DIGITS]) for at in range(0, len(view), _CHUNK_DIGITS)
        )
        return all(self._data[at : at + len(piece)].startswith(piece) for at, piece in pieces)


_literals: WeakValueDictionary[str, Literal] = WeakValueDictionary()
_lock = threading.Lock()


def intern(data: bytes | mmap, start: int, end: int, is_raw: bool = False) -> Literal:
    """The one `Literal` with these digits. Hashing only their ends spares a pass over them."""
    new = Literal(data, start, end, is_raw)
    ends = new.digits(0, _SAMPLE_DIGITS) + new.digits(len(new) - _SAMPLE_DIGITS, len(new))
    sample = zlib.crc32(ends.encode())
    with _lock:
        for number in count():
            new.key = f"{len(new):08X}{sample:08X}{number:08X}"
            if (known := _literals.setdefault(new.key, new)).equals(new):
                break
    return known


def has_stand_in(text: str) -> bool:
    return DENSE_PREFIX in text or _BLOB_MARK in text


def names_a_blob(text: str) -> bool:
    """Whether the text refers to a resource of the user's, as opposed to a stand-in."""
    return text.count("dense_resource<") > text.count(DENSE_PREFIX)


def literals_in(text: str) -> set[Literal]:
    keys = (dense or blob for dense, blob in _STAND_IN.findall(text)) if has_stand_in(text) else ()
    return {_literals[key] for key in keys if key in _literals}


def pieces(
    text: str, most_digits: int | None = None, only: Container[Literal] | None = None
) -> Iterator[str]:
    """The text with its literals back, in pieces that can be written out without joining them."""
    done = 0
    for found in _STAND_IN.finditer(text) if has_stand_in(text) else ():
        literal = _literals.get(found[1] or found[2])
        if literal and (only is None or literal in only):
            opening, closing = ('dense<"0x', '">') if found[1] else ("", "")
            yield text[done : found.start()] + opening
            yield from literal.chunks(most_digits)
            yield closing
            done = found.end()
    yield text[done:]


def restored(text: str, most_digits: int | None = None, only: Container[Literal] | None = None) -> str:
    return "".join(pieces(text, most_digits, only))


def elided(text: str) -> str:
    """As MLIR prints a constant that is too large to show."""
    return _DENSE_STAND_IN.sub("dense_resource<__elided__>", text)
