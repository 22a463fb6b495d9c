"""Separates the compilations in one log, as --split-input-file or a loop over files leaves them.

MLIR prints nothing between them, so they are told by the pipeline starting over.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from memlab.diagnose.dumps import Dump, Index
from memlab.diagnose.splicing import defined_symbols

# A pipeline may well run one or two passes again, but hardly the whole of a longer list and nothing else.
_TELLING_PASSES = 3


def compilations(index: Index) -> list[Index]:
    parts = [part for run in _up_to_failures(index.dumps) for part in _rounds(run)]
    return [Index(index.name, part, index.ending if part is parts[-1] else "") for part in parts] or [index]


def _step(dump: Dump) -> tuple[str, str, bool]:
    return dump.name, dump.options, dump.is_before


def _up_to_failures(dumps: list[Dump]) -> list[list[Dump]]:
    """A failure ends a compilation, but other threads may still be in its opening passes on functions."""
    starts, has_failed, is_under_way = [0], False, False
    for i, dump in enumerate(dumps):
        if has_failed and is_under_way and _step(dump) == _step(dumps[0]):
            starts.append(i)
            has_failed = is_under_way = False
        has_failed |= dump.failed
        is_under_way |= dump.unit is None
    return _cut(dumps, starts) if dumps else []


def _cut(dumps: list[Dump], starts: Sequence[int]) -> list[list[Dump]]:
    return [dumps[start:end] for start, end in pairwise([*starts, len(dumps)])]


def _rounds(dumps: list[Dump]) -> list[list[Dump]]:
    """The passes on the whole module give the rhythm, because the number of functions varies."""
    wholes = [i for i, dump in enumerate(dumps) if dump.unit is None]
    steps = [_step(dumps[i]) for i in wholes]
    period = next((p for p in range(1, len(steps)) if steps[p] == steps[0] and steps[p:] == steps[:-p]), 0)
    if not period:
        return [dumps]
    seams = [(wholes[k - 1], wholes[k]) for k in range(period, len(wholes), period)]
    starts = [
        next((i for i in range(last + 1, first) if _step(dumps[i]) == _step(dumps[0])), first)
        for last, first in seams
    ]
    is_long = len({dump.name for dump in dumps[: starts[0]]}) >= _TELLING_PASSES
    if is_long and (len(steps) % period == 0 or dumps[-1].failed):
        kept = [start for start, (a, b) in zip(starts, seams) if dumps[a].digest != dumps[b].digest]
    else:
        kept = [start for start, (a, b) in zip(starts, seams) if _are_unrelated(dumps[a], dumps[b])]
    return _cut(dumps, [0, *kept])


def _are_unrelated(earlier: Dump, later: Dump) -> bool:
    if not earlier.digest or not later.digest or earlier.digest == later.digest:
        return False
    before, after = (defined_symbols(dump.read().body) for dump in (earlier, later))
    return bool(before and after) and before.isdisjoint(after)
