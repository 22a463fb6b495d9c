"""Draws the cards of the ownership view, a page at a time."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from memlab.checker.ownership import MAYBE, OWNED, OWNED_IF
from memlab.display import counted
from memlab.widgets.draw.graph_layout import Arrow, Box, Cluster, draw_graph
from memlab.widgets.draw.svg import Picture, element, shortened, small_width, text, text_width
from memlab.widgets.draw.wording import place
from memlab.widgets.panes.holdings import LOOKS, in_words
from memlab.widgets.panes.ownership_cards import Card, Entry, OwnershipCards, Transfer
from memlab.widgets.panes.pictures import PicturePane
from memlab.widgets.session.requests import Inputs, Table, table
from memlab.widgets.session.stage_model import StageModel

_PAGE = 60  # rows, a card's title counting as three
_ROW, _LINE, _TITLE = 18, 14, 22  # heights
_MOST_HAND_OVERS = 4
_MOST_STUBS = 8
_DEEPEST = 6  # frames that are drawn around a card
_LONGEST_NAME = 18
_BESIDE_NAME = 16  # characters

Phrase = tuple[str, str]  # words and their style


class OwnershipPane(PicturePane):
    name, label = "ownership", "Ownership"
    about = "Who must free what, block by block"

    def model(self, stage: int, function: str, inputs: Inputs) -> OwnershipModel:
        return self.session.main.model(stage).cached(OwnershipModel, function)


class OwnershipModel:
    def __init__(self, stage: StageModel, function: str) -> None:
        built = OwnershipCards(stage.stage, stage.function(function))
        self.cards, self.transfers, self._folded = built.cards, built.transfers, built.folded
        self.pages: list[range] = []
        start = rows = 0
        for i, card in enumerate(self.cards):
            rows += len(card.entries) + 3
            if rows > _PAGE or i + 1 == len(self.cards):
                self.pages.append(range(start, i + 1))
                start, rows = i + 1, 0
        self._page_of = [number for number, page in enumerate(self.pages) for _ in page]

    def _entries(self, page: int) -> Iterator[Entry]:
        return (entry for i in self.pages[page] for entry in self.cards[i].entries)

    def page_index(self) -> list[list[int]]:
        return [
            [*(entry.value.id for entry in self._entries(number)), *(self.cards[i].block.id for i in page)]
            for number, page in enumerate(self.pages)
        ]

    def caption(self, page: int) -> str:
        total = counted(len({entry.value for card in self.cards for entry in card.entries}), "buffer")
        if len(self.pages) > 1:
            total = f"{len({entry.value for entry in self._entries(page)})} of {total}"
        return f"{total} · {counted(self._folded, 'region')} folded" if self._folded else total

    def legend(self, page: int) -> list[tuple[str, str, str]]:
        states = {entry.holding.state for entry in self._entries(page)}
        return [look for state, look in LOOKS.items() if state in states]

    def picture(self, page: int) -> Picture:
        if not any(card.entries for card in self.cards):
            return Picture("", 0, 0)
        shown = self.pages[page]
        boxes = [_box(self.cards[i]) for i in shown]
        index = {card: i for i, card in enumerate(shown)}
        transfers = [t for t in self.transfers if t.source in shown or t.target in shown]
        elsewhere = dict.fromkeys(end for t in transfers for end in (t.source, t.target) if end not in shown)
        for end in list(elsewhere)[:_MOST_STUBS]:
            index[end] = len(boxes)
            boxes.append(_stub(self.cards[end], self._page_of[end]))
        arrows = [_arrow(t, index) for t in transfers if t.source in index and t.target in index]
        return draw_graph(boxes, arrows, len(transfers) - len(arrows))

    def to_frame(self) -> Table:
        """One row per buffer and card."""
        rows = [
            (card.title, card.block.line, repr(value), state, flag and repr(flag), fate)
            for card in self.cards
            for value, (state, flag), fate in card.entries
        ]
        return table(rows, columns=["block", "line", "buffer", "ownership", "flag", "fate"])


def _name(value: object) -> str:
    return shortened(repr(value), _LONGEST_NAME)


def _remarks(entry: Entry) -> tuple[list[Phrase], list[Phrase]]:
    """The buffer's state and its fate: what is short stands beside its name, and the rest below."""
    remarks = [(in_words(entry.holding), "ml-tinted"), *([(entry.fate, "ml-dim")] if entry.fate else [])]
    lengths = accumulate(len(words) for words, _ in remarks)
    beside = [remark for remark, length in zip(remarks, lengths) if length <= _BESIDE_NAME]
    return beside, [(shortened(words, 44), style) for words, style in remarks[len(beside) :]]


def _box(card: Card) -> Box:
    title = shortened(card.title, 32)
    column = 35 + max((text_width(_name(entry.value)) for entry in card.entries), default=0)
    remarks = [_remarks(entry) for entry in card.entries]
    widths = [column + small_width("  ".join(words for words, _ in beside)) for beside, _ in remarks]
    widths += [25 + small_width(words) for _, below in remarks for words, _ in below]
    width = 9 + max([9 + text_width(title), *widths])
    rows, y = "", _TITLE + 2
    for entry, (beside, below) in zip(card.entries, remarks):
        look, height = LOOKS[entry.holding.state], _ROW + _LINE * len(below)
        row = element("rect", x=2, y=y, width=width - 4, height=height, rx=3, class_="ml-band")
        row += text(look.glyph, 9, y + 13, "ml-tinted") + text(_name(entry.value), 25, y + 13)
        for (words, style), x, anchor in zip(beside, (column, width - 9), ("", "ml-end")):
            row += text(words, x, y + 13, f"ml-small {style} {anchor}")
        for i, (words, style) in enumerate(below, 1):
            row += text(words, 25, y + 13 + _LINE * i, f"ml-small {style}")
        fate = f"; here it is {entry.fate}" if entry.fate else ""
        tip = f"{entry.value!r} is {in_words(entry.holding)}{fate}"
        rows += element("g", row, tip, class_=look.style, data_id=entry.value.id)
        y += height
    height = y + 3 if card.entries else _TITLE
    body = element("rect", width=width, height=height, rx=5)
    body += element("rect", x=1, y=1, width=width - 2, height=_TITLE - 2, rx=4, class_="ml-heading")
    body = element("g", body + text(title, 9, 15, "ml-bold"), class_="ml-box ml-block", data_id=card.block.id)
    frames = tuple(Cluster(op.id, f"{op.name}, {place(op)}") for op in card.around[:_DEEPEST])
    return Box(body + rows, width, height, frames)


def _stub(card: Card, page: int) -> Box:
    words = f"{shortened(card.title, 24)} · page {page + 1}"
    width = text_width(words) + 12
    body = element("rect", width=width, height=_TITLE, rx=5, data_page=page)
    body += text(words, 9, 15, "ml-small ml-dim", data_page=page)
    return Box(element("g", body, class_="ml-box ml-stub"), width, _TITLE)


def _arrow(transfer: Transfer, index: dict[int, int]) -> Arrow:
    lines = [shortened(transfer.label, 26)] if transfer.label else []
    for sent, received, holding in transfer.hand_overs[:_MOST_HAND_OVERS]:
        names = [f"{_name(sent)} →", _name(received)]
        # Graphs grow too wide for their pane sooner than too tall.
        lines += names if len(transfer.hand_overs) == 1 else [" ".join(names)]
        lines.append(f"{LOOKS[holding.state].glyph} {shortened(in_words(holding), 28)}")
    if len(transfer.hand_overs) > _MOST_HAND_OVERS:
        lines.append(f"and {len(transfer.hand_overs) - _MOST_HAND_OVERS:,} more")
    hand_overs, ends = transfer.hand_overs, (index[transfer.source], index[transfer.target])
    style = "ml-hand-over" if any(x.holding.state in (OWNED, OWNED_IF, MAYBE) for x in hand_overs) else ""
    ids = [value.id for each in hand_overs for value in (each.sent, each.received)]
    tip = "\n".join(f"{a!r} arrives as {b!r}, {in_words(holding)}" for a, b, holding in hand_overs[:20])
    return Arrow(*ends, lines, style, ids, tip, backwards=transfer.target < transfer.source)
