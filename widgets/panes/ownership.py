"""Draws the cards of the ownership view. On a long card, rows that are alike are summed up in groups."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from memlab.checker.ownership import MAYBE, OWNED, OWNED_IF
from memlab.display import size_in_words
from memlab.semantics import Contracts
from memlab.semantics.resources.sizes import static_bytes
from memlab.widgets.draw.graph_layout import Arrow, Box, Cluster, LabelLine, draw_graph
from memlab.widgets.draw.svg import Picture, during, element, shortened, small_width, text, text_width
from memlab.widgets.draw.wording import place
from memlab.widgets.panes.graphs import Drawing, GraphPane, Group, Words
from memlab.widgets.panes.holdings import LOOKS, in_words
from memlab.widgets.panes.ownership_cards import Card, Entry, HandOver, OwnershipCards, Transfer
from memlab.widgets.panes.ownership_rows import ByDecision, Row, WholePass
from memlab.widgets.session.progress import ALWAYS, Span
from memlab.widgets.session.requests import Focus, Table, table
from memlab.widgets.session.stage_model import StageModel

_ROWS_A_DRAWING = 60  # a card's title counting as three
_ROWS_A_CARD = 14
_UNUSUAL = 3  # a long card keeps a row if no more than these are alike
_ROW, _LINE, _TITLE = 18, 14, 22  # heights
_MOST_HAND_OVERS = 4
_MOST_STUBS = 8
_DEEPEST = 6  # frames that are drawn around a card
_LONGEST_NAME = 18
_BESIDE_NAME = 16  # characters

Phrase = tuple[str, str]  # words and their style


class OwnershipPane(GraphPane):
    name, label = "ownership", "Ownership"
    about = "Who must free what, block by block"

    def graphs(self, stage: int, function: str, by_decision: bool) -> OwnershipGraphs:
        return self.session.main.model(stage).cached(OwnershipGraphs, function, by_decision)

    def to_frame(self, focus: Focus) -> Table:
        """One row per buffer and card."""
        rows = [
            (
                card.title,
                card.block.line,
                repr(e.value),
                e.holding.state,
                e.holding.flag and repr(e.holding.flag),
                e.fate,
            )
            for card in self.session.main.model(focus.stage).cached(_cards, focus.function).cards
            for e in card.entries
        ]
        return table(rows, columns=["block", "line", "buffer", "ownership", "flag", "fate"])


def _cards(stage: StageModel, function: str) -> OwnershipCards:
    return OwnershipCards(stage.stage, stage.function(function))


class OwnershipGraphs:
    def __init__(self, stage: StageModel, function: str, by_decision: bool) -> None:
        built, self._contracts = stage.cached(_cards, function), stage.program.contracts
        self._cards, self._transfers = built.cards, built.transfers
        self._changes = (
            ByDecision(stage.cached_before(_cards, function), built, stage.progress)
            if by_decision
            else WholePass()
        )
        rows = [self._changes.rows(card) for card in self._cards]
        self._kept, self._summed_up = zip(*map(_split, rows))
        self.sections = self._sections() if any(rows) else []
        entries = [entry for card in rows for row in card for _, entry in row]
        buffers = {entry.value.id: entry.value for entry in entries}.values()
        self.tallies = {
            "buffer": [stage.progress.value_span(value) if by_decision else ALWAYS for value in buffers],
            "folded region": [ALWAYS] * built.folded,
        }
        states = {entry.holding.state for entry in entries}
        self.legend: list[tuple[str, str, str]] = [look for state, look in LOOKS.items() if state in states]

    def _sections(self) -> list[Drawing | Group]:
        """Runs of cards in program order, each followed by the groups of its long cards."""
        sections: list[Drawing | Group] = []
        start = size = 0
        for end, kept in enumerate(self._kept, 1):
            size += len(kept) + 3
            if size > _ROWS_A_DRAWING or end == len(self._cards):
                run = range(start, end)
                ids = [row[0][1].value.id for i in run for row in self._kept[i]]
                ids += [self._cards[i].block.id for i in run]
                decisions = {span.since for i in run for row in self._kept[i] for span, _ in row}
                sections.append(Drawing(ids, size * _ROW, partial(self._draw, run), sorted(decisions)))
                for i in run:
                    sections += _groups(self._summed_up[i], f"in {self._cards[i].title}", self._contracts)
                start, size = end, 0
        return sections

    def _draw(self, shown: range) -> Picture:
        boxes = [self._box(i) for i in shown]
        index = {card: i for i, card in enumerate(shown)}
        transfers = [t for t in self._transfers if t.source in shown or t.target in shown]
        elsewhere = dict.fromkeys(end for t in transfers for end in (t.source, t.target) if end not in shown)
        for end in list(elsewhere)[:_MOST_STUBS]:
            index[end] = len(boxes)
            boxes.append(_stub(self._cards[end], "above" if end < shown.start else "below"))
        arrows = [self._arrow(t, index) for t in transfers if t.source in index and t.target in index]
        return draw_graph(boxes, arrows, len(transfers) - len(arrows))

    def _box(self, number: int) -> Box:
        card, rows = self._cards[number], self._kept[number]
        title, entries = shortened(card.title, 32), [entry for row in rows for _, entry in row]
        footer = ""
        if self._summed_up[number]:
            footer = "the rest is summed up below" if rows else "summed up below"
        column = 35 + max((text_width(_name(entry.value)) for entry in entries), default=0)
        width = 9 + max(
            [9 + text_width(title), 9 + small_width(footer), *(_width(e, column) for e in entries)]
        )
        drawn, y = "", _TITLE + 2
        for row in rows:
            height = _ROW + _LINE * max(len(_remarks(entry)[1]) for _, entry in row)
            drawn += "".join(during(_row(entry, y, height, column, width), span) for span, entry in row)
            y += height
        if footer:
            drawn += text(footer, 9, y + 13, "ml-small ml-dim")
            y += _ROW
        height = y + 3 if drawn else _TITLE
        body = element("rect", width=width, height=height, rx=5)
        body += element("rect", x=1, y=1, width=width - 2, height=_TITLE - 2, rx=4, class_="ml-heading")
        body = element(
            "g", body + text(title, 9, 15, "ml-bold"), class_="ml-box ml-block", data_id=card.block.id
        )
        frames = tuple(
            Cluster(op.id, f"{op.name}, {place(op)}", Span(self._changes.made_at(op)))
            for op in card.around[:_DEEPEST]
        )
        return Box(
            during(body, Span(self._changes.since(card)), foreshadowed=True) + drawn, width, height, frames
        )

    def _arrow(self, transfer: Transfer, index: dict[int, int]) -> Arrow:
        hand_overs = transfer.hand_overs
        lines: list[LabelLine] = [[(shortened(transfer.label, 26), ALWAYS)]] if transfer.label else []
        for each in hand_overs[:_MOST_HAND_OVERS]:
            names = [f"{_name(each.sent)} →", _name(each.received)]
            # Graphs grow too wide for their pane sooner than too tall.
            lines += [[(words, ALWAYS)] for words in (names if len(hand_overs) == 1 else [" ".join(names)])]
            holdings = self._changes.holdings(transfer, each)
            lines.append(
                [(f"{LOOKS[h.state].glyph} {shortened(in_words(h), 28)}", span) for span, h in holdings]
            )
        if len(hand_overs) > _MOST_HAND_OVERS:
            lines.append([(f"and {len(hand_overs) - _MOST_HAND_OVERS:,} more", ALWAYS)])
        style = "ml-hand-over" if any(x.holding.state in (OWNED, OWNED_IF, MAYBE) for x in hand_overs) else ""
        ids = [value.id for each in hand_overs for value in (each.sent, each.received)]
        tip = "\n".join(self._tip(transfer, each) for each in hand_overs[:20])
        source, target = transfer.source, transfer.target
        span = Span(max(self._changes.since(self._cards[end]) for end in (source, target)))
        return Arrow(index[source], index[target], lines, style, ids, tip, target < source, span)

    def _tip(self, transfer: Transfer, hand_over: HandOver) -> str:
        holdings = ", later ".join(in_words(each) for _, each in self._changes.holdings(transfer, hand_over))
        return f"{hand_over.sent!r} arrives as {hand_over.received!r}, {holdings}"


def _kind(entry: Entry) -> tuple[str, str]:
    """What rows have in common that are alike."""
    return entry.holding.state, ", ".join(dict.fromkeys(fate.in_general for fate in entry.fates))


def _split(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows that stay on a card, and those that are summed up."""
    if len(rows) <= _ROWS_A_CARD:
        return list(rows), []
    kinds = [_kind(row[-1][1]) for row in rows]
    counts = Counter(kinds)
    kept = [i for i, kind in enumerate(kinds) if counts[kind] <= _UNUSUAL][:_ROWS_A_CARD]
    return [rows[i] for i in kept], [row for i, row in enumerate(rows) if i not in kept]


def _groups(rows: Sequence[Row], where: str, contracts: Contracts) -> list[Group]:
    alike: dict[tuple[str, str], list[tuple[Span, Words]]] = {}
    for span, entry in (phase for row in rows for phase in row):
        value = entry.value
        size = size_in_words(static_bytes(value, contracts)) if value.type.is_buffer else ""
        flagged = in_words(entry.holding) if entry.holding.flag else ""
        fates = dict.fromkeys(f"{fate}, {place(fate.op)}" for fate in entry.fates)
        facts = " · ".join(filter(None, [size, flagged, *fates]))
        alike.setdefault(_kind(entry), []).append((span, [value, f" {facts}"]))
    groups = []
    for (state, fate), members in sorted(alike.items(), key=lambda item: list(LOOKS).index(item[0][0])):
        glyph, style, meaning = LOOKS[state]
        fate = fate or ("not freed" if state in (OWNED, OWNED_IF, MAYBE) else "")
        groups.append(
            Group(glyph, style, "buffer", [", ".join(filter(None, [meaning, fate]))], where, members)
        )
    return groups


def _name(value: object) -> str:
    return shortened(repr(value), _LONGEST_NAME)


def _remarks(entry: Entry) -> tuple[list[Phrase], list[Phrase]]:
    """The buffer's state and its fate: what is short stands beside its name, and the rest below."""
    remarks = [(in_words(entry.holding), "ml-tinted"), *([(entry.fate, "ml-dim")] if entry.fate else [])]
    lengths = accumulate(len(words) for words, _ in remarks)
    beside = [remark for remark, length in zip(remarks, lengths) if length <= _BESIDE_NAME]
    return beside, [(shortened(words, 44), style) for words, style in remarks[len(beside) :]]


def _width(entry: Entry, column: float) -> float:
    beside, below = _remarks(entry)
    first_line = column + small_width("  ".join(words for words, _ in beside))
    return max([first_line, *(25 + small_width(words) for words, _ in below)])


def _row(entry: Entry, y: int, height: int, column: float, width: float) -> str:
    look, (beside, below) = LOOKS[entry.holding.state], _remarks(entry)
    row = element("rect", x=2, y=y, width=width - 4, height=height, rx=3, class_="ml-band")
    row += text(look.glyph, 9, y + 13, "ml-tinted") + text(_name(entry.value), 25, y + 13)
    for (words, style), x, anchor in zip(beside, (column, width - 9), ("", "ml-end")):
        row += text(words, x, y + 13, f"ml-small {style} {anchor}")
    for i, (words, style) in enumerate(below, 1):
        row += text(words, 25, y + 13 + _LINE * i, f"ml-small {style}")
    fate = f"; here it is {entry.fate}" if entry.fate else ""
    tip = f"{entry.value!r} is {in_words(entry.holding)}{fate}"
    return element("g", row, tip, class_=look.style, data_id=entry.value.id)


def _stub(card: Card, where: str) -> Box:
    words = f"{shortened(card.title, 24)} · {where}"
    width = text_width(words) + 12
    body = element("rect", width=width, height=_TITLE, rx=5) + text(words, 9, 15, "ml-small ml-dim")
    return Box(element("g", body, class_="ml-box ml-stub", data_id=card.block.id), width, _TITLE)
