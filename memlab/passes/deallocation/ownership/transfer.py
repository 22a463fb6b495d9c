"""Transfers ownership at branches, yields and returns, and frees what is not passed on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memlab.ir import Op, Value
from memlab.passes.deallocation.ownership.actions import Action, Note, Release, Site
from memlab.passes.deallocation.ownership.state import Owners
from memlab.passes.framework.flags import FALSE, TRUE, Flag, Pending, any_of

Loan = Mapping[Value, Flag | None]


class Handover(NamedTuple):
    flags: list[Flag]  # per position: whether it now owns its allocation
    outer: list[list[Value]]  # per position: the surviving owners that it borrows from
    peers: list[list[int]]  # per position: the positions that it borrows from
    actions: list[Action]


def hand_over(
    dying: Owners, values: Sequence[Value], loans: Sequence[Loan], site: Site, guard: Flag = TRUE
) -> Handover:
    """Each dying owner's allocation goes to the first of `values` that is it, or else is freed.

    Nothing is freed unless `guard` holds.
    """
    gained: list[list[Flag]] = [[] for _ in values]
    result = Handover([], [[] for _ in values], [[] for _ in values], [])
    takers: dict[Value, list[tuple[int, Flag | None]]] = {}
    for position, loan in enumerate(loans):
        for owner, condition in loan.items():
            if owner in dying:
                takers.setdefault(owner, []).append((position, condition))
            else:
                result.outer[position].append(owner)
    for owner, flag in dying.items():
        if owner not in takers:
            result.actions.append(release(owner, flag & guard, site))
            continue
        # Values that surely are the allocation come first, and those that need a pointer comparison last.
        ranked = sorted(takers[owner], key=lambda taker: (taker[1] is not TRUE, taker[1] is None))
        earlier: list[int] = []
        undecided = []
        for position, condition in ranked:
            result.peers[position] += earlier
            if flag is FALSE:
                continue
            earlier = [*earlier, position]
            if condition is None:
                undecided.append(position)
            else:
                gained[position].append(flag & condition)
                flag &= ~condition
        if flag is not FALSE:
            kept = [Pending() for _ in undecided]
            retained = [values[position] for position in undecided]
            why = _why_retained(site.op, owner, retained, [values[p] for p in earlier])
            result.actions.append(Release(site, owner, flag & guard, retained, kept, why))
            for n, position in enumerate(undecided):
                gained[position].append(kept[n] & ~any_of(kept[:n]))
    result.flags.extend(map(any_of, gained))
    return result


def release(owner: Value, condition: Flag, site: Site, cause: Op | None = None) -> Release:
    if condition is TRUE:
        sentence = "{buffer} is owned here and nothing needs it later, so it is freed."
    else:
        sentence = "Nothing needs {buffer} later, so it is freed if {flag}."
    why = Note("free", cause or site.op, sentence, {"buffer": owner, "flag": condition})
    return Release(site, owner, condition, (), (), why)


def compare(site: Site, owner: Value, flag: Flag, others: Sequence[Value]) -> tuple[Release, Flag]:
    """Whether `flag` holds and `owner` is the allocation of any of `others`. It frees nothing."""
    kept = [Pending() for _ in range(len(others) + 1)]
    sentence = "{buffer} and {others} may be one allocation with one owner, so pointers are compared."
    why = Note("compare-results", site.op, sentence, {"buffer": owner, "others": list(others)})
    return Release(site, owner, flag, [owner, *others], kept, why), any_of(kept[1:])


def _why_retained(op: Op, owner: Value, retained: list[Value], takers: list[Value]) -> Note:
    if retained:
        sentence = "{buffer} ends here but may live on as {takers}; only comparing pointers can tell."
        return Note("free-unless-retained", op, sentence, {"buffer": owner, "takers": takers})
    sentence = "{buffer} lives on as {takers} only if it was the one selected, and is freed otherwise."
    return Note("free-unless-selected", op, sentence, {"buffer": owner, "takers": takers})
