"""Separates the compilations in one log, as --split-input-file or a loop over files leaves them.

MLIR prints nothing between them. Where the pipeline starts over, a new one may begin, or the pipeline may
just name its passes again. Such a stretch is a round, and it takes more evidence to call it a compilation.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from memlab.diagnose.logs.dump_order import positions_within
from memlab.diagnose.logs.dump_text import Unit
from memlab.diagnose.logs.dumps import Dump, Index
from memlab.diagnose.logs.log_crash import CRASH_MESSAGE
from memlab.diagnose.logs.module_assembly import defined_symbols

# A pipeline may well run one or two passes again, but hardly the whole of a longer list and nothing else.
_TELLING_PASSES = 3
_SAYS_SPLIT = re.compile(r"^// -----$|-split-input-file", re.M)

Round = list[Dump]


def rounds(index: Index) -> list[Index]:
    """Split the log at every place where a new compilation may start."""
    return _indexes(index, [one for run in _up_to_failures(index.dumps) for one in _rounds(run, index)])


def compilations(index: Index) -> list[Index]:
    """Split the log only where a new compilation surely starts."""
    if _SAYS_SPLIT.search(index.ending):
        return rounds(index)
    parts: list[Round] = []
    for run in _up_to_failures(index.dumps):
        found = _rounds(run, index)
        is_long = len(_names(found[0])) >= _TELLING_PASSES and _are_alike(found, index)
        parts.append([*found[0]])
        for earlier, later in pairwise(found):
            if _are_apart(earlier, later, is_long):
                parts.append([])
            parts[-1] += later
    return _indexes(index, parts)


def _indexes(index: Index, parts: list[Round]) -> list[Index]:
    return [Index(index.name, part, index.ending if part is parts[-1] else "") for part in parts] or [index]


def _step(dump: Dump) -> tuple[str, str, bool]:
    return dump.name, dump.options, dump.is_before


def _names(dumps: Round) -> list[str]:
    return list(dict.fromkeys(dump.name for dump in dumps))


def _wholes(dumps: Round) -> Round:
    return [dump for dump in dumps if dump.unit is None]


def _symbols(dump: Dump) -> set[str]:
    return defined_symbols(dump.read().body) if dump.digest else set()


def _cut(dumps: list[Dump], starts: Sequence[int]) -> list[Round]:
    return [dumps[start:end] for start, end in pairwise([*starts, len(dumps)])]


def _up_to_failures(dumps: list[Dump]) -> list[list[Dump]]:
    """Split after each failure, allowing for threads that are still in the first passes on functions."""
    starts, has_failed, is_under_way = [0], False, False
    for i, dump in enumerate(dumps):
        if has_failed and is_under_way and _step(dump) == _step(dumps[0]):
            starts.append(i)
            has_failed = is_under_way = False
        has_failed |= dump.failed
        is_under_way |= dump.unit is None
    return _cut(dumps, starts) if dumps else []


def _rounds(dumps: list[Dump], index: Index) -> list[Round]:
    """Split where the passes on the whole module repeat. The number of dumps of functions may vary."""
    wholes = [i for i, dump in enumerate(dumps) if dump.unit is None]
    if not wholes:
        return _rounds_on_functions(dumps)
    steps = [_step(dumps[i]) for i in wholes]
    again = [k for k in range(1, len(steps)) if steps[k] == steps[0]]

    def cut_before(places: Sequence[int]) -> list[Round]:
        return _cut(dumps, [0, *(_seam(dumps, wholes[0], wholes[k - 1], wholes[k]) for k in places)])

    for period in (k for k in again if steps[k:] == steps[:-k]):
        if _are_alike(found := cut_before(range(period, len(steps), period)), index):
            return found
    # With --mlir-print-ir-after-change, each round shows just some of the passes.
    is_after_change = all(
        dumps[a].digest != dumps[b].digest and not dumps[a].is_before for a, b in pairwise(wholes)
    )
    if again and is_after_change and _are_parts_of_one_pipeline(found := cut_before(again)):
        return found
    return [dumps]


def _are_parts_of_one_pipeline(rounds: list[Round]) -> bool:
    """Whether each round shows some of the longest round's passes, in the same order."""
    shown = [[dump.name for dump in _wholes(one)] for one in rounds]
    longest = max(shown, key=len)
    is_repeat = len(rounds) > 2 or len(_names(rounds[1])) > len(_names(rounds[0]))
    return is_repeat and all(positions_within(longest, names) is not None for names in shown)


def _seam(dumps: list[Dump], opening: int, last: int, first: int) -> int:
    """Where a round starts, between the last whole dump of one and the first of the next.

    The first `opening` dumps of the log show which passes on functions a round starts with.
    """
    if opening and first > last + 1:
        length = max(Counter(dump.unit for dump in dumps[:opening]).values())
        left = Counter(dump.unit for dump in dumps[last + 1 : first])
        gone = _symbols(dumps[last]) - _symbols(dumps[first])
        for i, dump in enumerate(dumps[last + 1 : first], last + 1):
            is_gone = dump.unit is not None and dump.unit.symbol in gone
            if _step(dump) == _step(dumps[0]) and left[dump.unit] <= length and not is_gone:
                return i
            left[dump.unit] -= 1
    return first


def _are_alike(found: list[Round], index: Index) -> bool:
    """Whether each round runs the same passes, but for one that has no function or that is cut short."""
    last = found[-1]
    is_cut = any(dump.failed or not dump.digest for dump in last) or CRASH_MESSAGE.search(index.ending)
    complete = found[:-1] if is_cut else found
    names = {dump.name for one in complete for dump in one}

    def is_full(one: Round) -> bool:
        if len(_wholes(one)) != len(_wholes(found[0])):
            return False
        return names.issubset(_names(one)) or (one == _wholes(one) and "func" not in one[0].read().body)

    return all(map(is_full, complete))


def _rounds_on_functions(dumps: list[Dump]) -> list[Round]:
    """A round starts when a function that has been through every pass meets the first one again."""
    by_unit: dict[Unit | None, list[tuple[str, str, bool]]] = {}
    for dump in dumps:
        by_unit.setdefault(dump.unit, []).append(_step(dump))
    steps = max(by_unit.values(), key=len)
    may_be_cut = any(dump.failed for dump in dumps)
    periods = (k for k in range(1, len(steps)) if may_be_cut or len(steps) % k == 0)
    period = next((k for k in periods if steps[k] == steps[0] and steps[k:] == steps[:-k]), 0)
    if not period:
        return [dumps]
    found: list[Round] = [[]]
    done: Counter[Unit | None] = Counter()
    round_of: dict[Unit | None, Round] = {}
    for dump in dumps:
        if done[dump.unit] % period == 0:
            if round_of.get(dump.unit) is found[-1]:
                found.append([])
            round_of[dump.unit] = found[-1]
        round_of[dump.unit].append(dump)
        done[dump.unit] += 1
    return found


def _are_apart(earlier: Round, later: Round, is_long: bool) -> bool:
    if not _wholes(earlier) or not _wholes(later):
        return is_long
    last, first = _wholes(earlier)[-1], _wholes(later)[0]
    if last.digest == first.digest:
        return False
    before, after = (set(), set()) if is_long else (_symbols(last), _symbols(first))
    return is_long or (bool(before and after) and before.isdisjoint(after))
