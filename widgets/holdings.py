"""Who owns a buffer at a point, as the checker finds it and in the words of the ownership view."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from memlab.analysis.lifetimes import constant_of
from memlab.ir import Op, Value
from memlab.trace import Stage

OWNED, BORROWED, OWNED_IF, MAYBE, FREED = "owned", "borrowed", "owned-if", "maybe", "freed"
# The glyph, the colour class, the words on a card and those in the legend.
_LOOKS = {
    OWNED: ("●", "ml-owned", "owned", "owned: to free or hand over"),
    OWNED_IF: ("◐", "ml-conditional", "owned if {flag}", "owned if a flag is set"),
    MAYBE: ("◒", "ml-conditional", "maybe owned", "owned on some paths"),
    BORROWED: ("○", "ml-borrowed", "borrowed", "borrowed: another's to free"),
    FREED: ("⊗", "ml-warning", "already freed", "already freed"),
}


class Holding(NamedTuple):
    state: str
    flag: Value | None = None

    @property
    def legend(self) -> tuple[str, str, str]:
        glyph, style, _, meaning = _LOOKS[self.state]
        return glyph, style, meaning

    @property
    def words(self) -> str:
        return _LOOKS[self.state][2].format(flag=self.flag)

    @property
    def may_own(self) -> bool:
        return self.state not in (BORROWED, FREED)


class Holdings:
    def __init__(self, stage: Stage) -> None:
        self._ownership = stage.check().ownership
        self._contracts = stage.program.contracts

    def before(self, op: Op, value: Value) -> Holding:
        found = self._ownership.of(value, op)
        return Holding(found.state, found.flag)

    def along(self, sender: Op, arrival: Op, value: Value, sent: Mapping[Value, Value]) -> Holding:
        """How `value` is held when it arrives from this sender. `sent` has what it sends for each value."""
        state, flag = holding = self.before(arrival, value)
        if flag and flag in sent:
            truth = constant_of(sent[flag], self._contracts)
            return Holding(OWNED_IF, sent[flag]) if truth is None else Holding(OWNED if truth else BORROWED)
        return self.before(sender, sent[value]) if state in (OWNED_IF, MAYBE) else holding
