"""Who owns a buffer at a point, as the checker finds it and in the words of the ownership view."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from memlab.analysis.lifetimes import constant_of
from memlab.checker.ownership import BORROWED, FREED, MAYBE, OWNED, OWNED_IF, Holding
from memlab.ir import Op, Value
from memlab.trace import Stage

UNREACHED = "not reached"


class Look(NamedTuple):
    glyph: str
    style: str
    meaning: str


LOOKS = {
    OWNED: Look("●", "ml-owned", "owned"),
    OWNED_IF: Look("◐", "ml-conditional", "owned if a flag is set"),
    MAYBE: Look("◒", "ml-conditional", "maybe owned: no flag tells"),
    BORROWED: Look("○", "ml-borrowed", "borrowed"),
    FREED: Look("⊗", "ml-warning", "already freed"),
    UNREACHED: Look("·", "ml-borrowed", "no run gets here"),
}


def in_words(holding: Holding) -> str:
    return {MAYBE: "maybe owned", FREED: "already freed"}.get(holding.state) or str(holding)


class Holdings:
    def __init__(self, stage: Stage) -> None:
        self._ownership = stage.program.ownership
        self._contracts = stage.program.followed.contracts

    def before(self, op: Op, value: Value) -> Holding:
        holding = self._ownership.of(value, op) or Holding(UNREACHED)
        return self._owned_if(holding.flag) if holding.flag else holding

    def _owned_if(self, flag: Value) -> Holding:
        truth = constant_of(flag, self._contracts)
        return Holding(OWNED_IF, flag) if truth is None else Holding(OWNED if truth else BORROWED)

    def along(self, sender: Op, arrival: Op, value: Value, sent: Mapping[Value, Value]) -> Holding:
        """How `value` is held when it arrives from this sender. `sent` has what it sends for each value."""
        state, flag = holding = self.before(arrival, value)
        if flag and flag in sent:
            return self._owned_if(sent[flag])
        return self.before(sender, sent[value]) if state in (OWNED_IF, MAYBE) else holding
