"""The arrays in which MLIR's runtime library stores a sparse tensor."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

# A level's type has its format in these bits, and its properties in those below.
_FORMAT = 0xFFFF_0000
_DENSE, _COMPRESSED, _SINGLETON = 0x1_0000, 0x4_0000, 0x8_0000
_NOT_UNIQUE = 1

Entry = tuple[list[int], Any]  # a coordinate for each level, and a value


class Arrays(NamedTuple):
    positions: list[list[int]]  # by level
    coordinates: list[list[int]]
    values: list[Any]


def is_supported(level_type: int) -> bool:
    return level_type & _FORMAT in (_DENSE, _COMPRESSED, _SINGLETON)


def starts_tuples(types: Sequence[int]) -> bool:
    """Whether these last levels have one coordinate each for every value, as in the COO format."""
    return all(type_ & _FORMAT == _SINGLETON for type_ in types[1:])


def dense_places(types: Sequence[int], sizes: Sequence[int], entries: int) -> int:
    """An upper bound on the length of any of the arrays."""
    most = places = 1
    for type_, size in zip(types, sizes):
        places = places * size if type_ & _FORMAT == _DENSE else entries
        most = max(most, places)
    return most


def arrays_of(types: Sequence[int], sizes: Sequence[int], entries: list[Entry]) -> Arrays:
    """Each level divides the entries of each place above it. They are in the order of their insertion."""
    arrays, places = Arrays([], [], []), [entries]
    for level, (type_, size) in enumerate(zip(types, sizes)):
        children = [_children(type_, size, level, place) for place in places]
        places = [child for group in children for child in group]
        is_compressed = type_ & _FORMAT == _COMPRESSED
        arrays.positions.append([0, *accumulate(map(len, children))] if is_compressed else [])
        arrays.coordinates.append([] if type_ & _FORMAT == _DENSE else [p[0][0][level] for p in places])
    arrays.values.extend(place[-1][1] if place else 0 for place in places)
    return arrays


def _children(type_: int, size: int, level: int, entries: list[Entry]) -> list[list[Entry]]:
    if type_ & _FORMAT == _DENSE:
        children: list[list[Entry]] = [[] for _ in range(size)]
        for entry in entries:
            children[entry[0][level]].append(entry)
        return children
    if type_ & _NOT_UNIQUE:
        return [[entry] for entry in entries]
    return [list(run) for _, run in groupby(entries, lambda entry: entry[0][level])]
