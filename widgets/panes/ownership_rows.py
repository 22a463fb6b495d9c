"""What the cards of the ownership view say at each decision of a pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memlab.checker.ownership import Holding
from memlab.ir import Op, Value
from memlab.widgets.panes.ownership_cards import Card, Entry, Fate, HandOver, OwnershipCards, Transfer
from memlab.widgets.session.progress import ALWAYS, Progress, Span, phases

Row = list[tuple[Span, Entry]]  # one buffer on one card, as it is in turn


class WholePass:
    """The cards as they are after the pass."""

    def made_at(self, op: Op) -> int:
        """The decision that makes an op, or -1."""
        return -1

    def since(self, card: Card) -> int:
        """The same for a card: the decision that makes its block, or the op that it follows."""
        makers = [*card.around, *([] if card.block.is_entry else card.block.ops[-1:])]
        return max(map(self.made_at, [*makers, card.follows] if card.follows else makers), default=-1)

    def rows(self, card: Card) -> list[Row]:
        return [[(ALWAYS, entry)] for entry in card.entries]

    def holdings(self, transfer: Transfer, hand_over: HandOver) -> list[tuple[Span, Holding]]:
        return [(ALWAYS, hand_over.holding)]


class ByDecision(WholePass):
    """The cards after the pass, each row with what it said before."""

    def __init__(self, before: OwnershipCards | None, after: OwnershipCards, progress: Progress) -> None:
        self._progress = progress
        places = {card.key for card in after.cards}
        self._old_entries: dict[tuple[int, int], dict[int, Entry]] = {}
        for card in before.cards if before else ():
            # The rows of a card that goes stand on its block's first card or, failing that, the function's.
            place = next(key for key in (card.key, (card.block.id, 0), after.cards[0].key) if key in places)
            entries = self._old_entries.setdefault(place, {})
            for entry in card.entries:
                first = entries.get(entry.value.id)
                entries[entry.value.id] = (
                    first._replace(fates=[*first.fates, *entry.fates]) if first else entry
                )
        self._old_holdings = {
            (transfer.sender.id, hand_over.received.id): hand_over.holding
            for transfer in (before.transfers if before else ())
            for hand_over in transfer.hand_overs
        }

    def made_at(self, op: Op) -> int:
        return self._progress.made_at.get(op.id, -1)

    def rows(self, card: Card) -> list[Row]:
        old = dict(self._old_entries.get(card.key, {}))
        within = Span(self.since(card))
        rows = [list(self._row(old.pop(entry.value.id, None), entry, within)) for entry in card.entries]
        rows += [list(self._row(entry, None, within)) for entry in old.values()]
        return [row for row in rows if row]

    def _row(self, old: Entry | None, new: Entry | None, within: Span) -> Iterator[tuple[Span, Entry]]:
        entry = new or old
        assert entry
        fates = self._fates(old.fates if old else (), new.fates if new else ())
        holdings = [(self._listed(entry, fates, is_new=bool(new)), entry.holding)]
        if old and new:
            holdings = self._switch(old.holding, new.holding, self._progress.naming(entry.value))
        for span, holding in holdings:
            if shown := span.meet(within):
                for part, present in phases(shown, fates):
                    yield part, Entry(entry.value, holding, present)

    def _listed(self, entry: Entry, fates: Sequence[tuple[Fate, Span]], is_new: bool) -> Span:
        """When a card lists a buffer that it has at only one stage: while it exists, or has a fate there."""
        exists = self._progress.value_span(entry.value)
        if exists != ALWAYS:
            return exists
        edits = self._progress.editing([entry.value.op] if entry.value.op else [])
        if is_new:
            return Span(min([*edits, *(span.since for _, span in fates)], default=-1))
        return Span(until=max([*edits, *(span.until or 0 for _, span in fates)], default=self._progress.last))

    def _fates(self, old: Sequence[Fate], new: Sequence[Fate]) -> list[tuple[Fate, Span]]:
        changed_at, moved = self._progress.changed_at, self._progress.moved_at
        staying = {(f.op.id, str(f)) for f in old if f.op.id not in moved} & {(f.op.id, str(f)) for f in new}
        gone = [(f, Span(until=changed_at(f.op))) for f in old if (f.op.id, str(f)) not in staying]
        return gone + [(f, ALWAYS if (f.op.id, str(f)) in staying else Span(changed_at(f.op))) for f in new]

    def holdings(self, transfer: Transfer, hand_over: HandOver) -> list[tuple[Span, Holding]]:
        old = self._old_holdings.get((transfer.sender.id, hand_over.received.id), hand_over.holding)
        about_sender = set(self._progress.naming(transfer.sender))
        decisions = [each for each in self._progress.naming(hand_over.sent) if each in about_sender]
        if decisions and str(old) != str(hand_over.holding):
            return [(Span(until=decisions[-1]), old), (Span(decisions[-1]), hand_over.holding)]
        return self._switch(old, hand_over.holding, sorted(about_sender))

    def _switch(self, old: Holding, new: Holding, decisions: Sequence[int]) -> list[tuple[Span, Holding]]:
        """A holding changes when its flag comes or goes or, failing that, at the first of `decisions`."""
        if str(old) == str(new):
            return [(ALWAYS, new)]
        flags: list[Value] = [flag for flag in (new.flag, old.flag) if flag]
        ends = [
            end for flag in flags for end in self._progress.value_span(flag) if end is not None and end >= 0
        ]
        decision = [*ends, *decisions, self._progress.last][0]
        return [(Span(until=decision), old), (Span(decision), new)]
