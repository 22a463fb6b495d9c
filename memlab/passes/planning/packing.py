"""Offsets for buffers whose lives and sizes are known, in as small an arena as a bounded search finds.

The search fills the arena from the bottom. Its *skyline* is the height reached in each *section* of time. It
takes the lowest valley of the skyline, and covers as much of its floor as it can with buffers that live
within it. Buffers that end up at the top get a higher priority, and it packs again.
"""

from __future__ import annotations

import math
import random
from itertools import accumulate
from typing import NamedTuple

# The search counts steps, not seconds, so that its result is the same on every machine.
_STEPS = 18_000_000
_MOST_SLOTS_SEARCHED = 2000
_ROUNDS_PER_SLOT = 4
_CLOSE_ENOUGH = 1.01  # times the lower bound
# Scores of a slot, as against 1 for covering a section in which the most bytes are alive.
_PER_PIECE, _LEVEL_WITH_NEIGHBOUR, _NOISE = -0.1, 0.05, 0.02
_PRIORITY_RAISES = (0.03, 0.03, 0.03, 0.5)
# A buffer that starts while this many others live gets room of its own. It keeps the packing linear.
_MOST_NEIGHBOURS = 256


class ArenaSlot(NamedTuple):
    start: int
    end: int
    size: int
    alignment: int


def pack(slots: list[ArenaSlot]) -> list[int]:
    """An offset for each slot. The slots are given in order of their start."""
    best = _largest_first(slots)
    size, goal = arena_size(slots, best), lower_bound(slots) * _CLOSE_ENOUGH
    if size <= goal or len(slots) > _MOST_SLOTS_SEARCHED:
        return best
    search = _SkylineSearch(slots)
    for _ in range(_ROUNDS_PER_SLOT * len(slots)):
        offsets = search.next_packing()
        if arena_size(slots, offsets) < size:
            best, size = offsets, arena_size(slots, offsets)
        if size <= goal or search.steps > _STEPS:
            break
        search.raise_priorities(offsets, above=size / _CLOSE_ENOUGH)
    return best


def arena_size(slots: list[ArenaSlot], offsets: list[int]) -> int:
    return max(offset + slot.size for offset, slot in zip(offsets, slots))


def _sections(slots: list[ArenaSlot]) -> list[range]:
    """The sections in which each slot lives. A new section begins wherever a start follows an end."""
    ends = [(slot.end, False, i) for i, slot in enumerate(slots)]
    first, spans, section, after_an_end = {}, {}, 0, False
    for _, is_start, i in sorted(ends + [(slot.start, True, i) for i, slot in enumerate(slots)]):
        if is_start:
            section += after_an_end
            first[i] = section
        else:
            spans[i] = range(first[i], section + 1)
        after_an_end = not is_start
    return [spans[i] for i in range(len(slots))]


class _Cover(NamedTuple):
    """Slots that lie side by side on a valley's floor, as a linked list from left to right."""

    score: float
    slot: int = -1
    rest: _Cover | None = None


class _SkylineSearch:
    def __init__(self, slots: list[ArenaSlot]) -> None:
        self.steps = 0
        self._slots = slots
        self._spans = _sections(slots)
        self._sizes = [slot.size for slot in slots]
        self._random = random.Random(0)
        loads = [0] * max(span.stop for span in self._spans)
        for span, size in zip(self._spans, self._sizes):
            for section in span:
                loads[section] += size
        # A hole matters most where the most bytes are alive.
        most = max(loads)
        tightness = [0.0, *accumulate(load**8 / most**8 for load in loads)]
        self._priorities = [tightness[span.stop] - tightness[span.start] + _PER_PIECE for span in self._spans]
        self._section_count = len(loads)

    def raise_priorities(self, offsets: list[int], above: float) -> None:
        amount = self._random.choice(_PRIORITY_RAISES)
        for i, offset in enumerate(offsets):
            if offset + self._sizes[i] > above:
                self._priorities[i] += amount * self._random.random()

    def next_packing(self) -> list[int]:
        scores = [priority + _NOISE * self._random.random() for priority in self._priorities]
        unplaced: list[list[int]] = [[] for _ in range(self._section_count)]  # by first section
        for i, span in enumerate(self._spans):
            unplaced[span.start].append(i)
        skyline = [0] * self._section_count + [math.inf]  # the last entry is the wall at both ends
        offsets: dict[int, int] = {}
        while len(offsets) < len(self._slots):
            floor = int(min(skyline))
            start = stop = skyline.index(floor)
            while skyline[stop] == floor:
                stop += 1
            self.steps += 10 + len(skyline) // 8
            walls = skyline[start - 1] - floor, skyline[stop] - floor
            cover = self._best_cover(range(start, stop), walls, unplaced, scores)
            if cover.rest is None:
                skyline[start:stop] = [floor + min(walls)] * (stop - start)
            while cover.rest is not None:
                i, span = cover.slot, self._spans[cover.slot]
                unplaced[span.start].remove(i)
                offsets[i] = _aligned(floor, self._slots[i])
                skyline[span.start : span.stop] = [offsets[i] + self._sizes[i]] * len(span)
                cover = cover.rest
        return [offsets[i] for i in range(len(self._slots))]

    def _best_cover(
        self, valley: range, walls: tuple[float, float], unplaced: list[list[int]], scores: list[float]
    ) -> _Cover:
        """The slots with the highest total score that fit side by side: weighted interval scheduling."""
        spans, sizes, best = self._spans, self._sizes, _Cover(0)
        best_from = {valley.stop: best}
        for section in reversed(valley):
            self.steps += 1 + len(unplaced[section])
            for i in unplaced[section]:
                stop = spans[i].stop
                if stop > valley.stop:
                    continue
                rest = best_from[stop]
                touches_next = rest.rest is not None and spans[rest.slot].start == stop
                right = walls[1] if stop == valley.stop else sizes[rest.slot] if touches_next else None
                level_sides = (section == valley.start and sizes[i] == walls[0]) + (sizes[i] == right)
                score = rest.score + scores[i] + _LEVEL_WITH_NEIGHBOUR * level_sides
                if score > best.score or best.rest is None:
                    best = _Cover(score, i, rest)
            best_from[section] = best
        return best


def _largest_first(slots: list[ArenaSlot]) -> list[int]:
    """A quick packing: the largest slots go first, each into the tightest gap."""
    neighbours: list[list[int]] = [[] for _ in slots]
    crowded: list[int] = []
    alive: list[int] = []
    for i, slot in enumerate(slots):
        alive = [j for j in alive if slots[j].end > slot.start]
        if len(alive) >= _MOST_NEIGHBOURS:
            crowded.append(i)
            continue
        for j in alive:
            neighbours[i].append(j)
            neighbours[j].append(i)
        alive.append(i)
    offsets: dict[int, int] = {}
    for i in sorted(sorted(set(range(len(slots))).difference(crowded)), key=lambda i: -slots[i].size):
        gaps, free_from = [], 0
        for start, end in sorted(
            (offsets[j], offsets[j] + slots[j].size) for j in neighbours[i] if j in offsets
        ):
            if (offset := _aligned(free_from, slots[i])) + slots[i].size <= start:
                gaps.append((start - offset, offset))
            free_from = max(free_from, end)
        offsets[i] = min(gaps)[1] if gaps else _aligned(free_from, slots[i])
    top = max(offset + slots[i].size for i, offset in offsets.items())
    for i in crowded:
        offsets[i] = _aligned(top, slots[i])
        top = offsets[i] + slots[i].size
    return [offsets[i] for i in range(len(slots))]


def _aligned(offset: int, slot: ArenaSlot) -> int:
    return -(-offset // slot.alignment) * slot.alignment


def lower_bound(slots: list[ArenaSlot]) -> int:
    """The most bytes that are alive at once. No packing can do with less."""
    changes = sorted([(slot.start, slot.size) for slot in slots] + [(slot.end, -slot.size) for slot in slots])
    return max(accumulate(change for _, change in changes))
