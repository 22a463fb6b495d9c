"""Building SVG in which whatever users wrote stays text."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from typing import NamedTuple
from unicodedata import east_asian_width

from memlab.widgets.draw.assets import static_text

MOST_LINES = 60  # of text in a picture
CHARACTER = 7.25  # the width of one, in the 12 px monospace of picture.css
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_THEMED = re.compile(r"(--[\w-]+): light-dark\((#\w+), (#\w+)\);")
_TIMED = re.compile(r'<g data-span="([^"]*)"( data-foreshadowed="")?>')

Decisions = tuple[int, int | None]  # from one decision of a pass on, until another; -1 and None are its ends


class Picture(NamedTuple):
    """`width` is None for a picture that stretches; it then draws into `margins` on its left and right."""

    body: str
    width: float | None
    height: float
    margins: tuple[int, int] = (0, 0)

    def placed(self, x: float, y: float, room: float) -> str:
        """As a part of a larger picture."""
        left, right = self.margins
        width = self.width or room - left - right
        return element("svg", self.body, x=x + left, y=y, width=width, height=self.height, overflow="visible")

    def document(self, room: float = 900, themed: bool = False) -> str:
        """As a file that stands alone: in the light theme or, if `themed`, in that of the page around it."""
        dark = f"@media (prefers-color-scheme: dark) {{{_style(dark=True)}}}" if themed else ""
        width, height = (self.width or room) + 16, self.height + 16
        page = element("rect", width="100%", height="100%", class_="ml-paper")
        return element(
            "svg",
            element("style", _style(dark=False) + dark) + page + self.placed(8, 8, room),
            xmlns="http://www.w3.org/2000/svg",
            class_="ml-picture",
            width=width,
            height=height,
            viewBox=f"0 0 {width:.1f} {height:.1f}",
        )


def stacked(pictures: Iterable[Picture], room: float = 900) -> Picture:
    body, y, width = "", 0.0, room
    for picture in pictures:
        body += picture.placed(0, y, room)
        y, width = y + picture.height + 10, max(width, picture.width or 0)
    return Picture(body, width, y)


def during(body: str, span: Decisions, foreshadowed: bool = False) -> str:
    """Markup that shows only at these decisions. What is `foreshadowed` is faint before them."""
    if span == (-1, None):
        return body
    return element("g", body, data_span=json.dumps(span), data_foreshadowed="" if foreshadowed else None)


def at_decision(picture: Picture, decision: int | None) -> Picture:
    """The picture as static/panes/graph_sections.js shows it at a decision."""
    if decision is None:
        return picture

    def opening(match: re.Match[str]) -> str:
        since, until = json.loads(match[1])
        if decision < since:
            return '<g class="ml-to-come">' if match[2] else '<g class="ml-absent">'
        return "<g>" if until is None or decision < until else '<g class="ml-absent">'

    return picture._replace(body=_TIMED.sub(opening, picture.body))


@cache
def _style(dark: bool) -> str:
    """Editors and converters know no CSS variables."""
    colours = {name: both[dark] for name, *both in _THEMED.findall(static_text("theme.css"))}
    return re.sub(r"var\((--[\w-]+)\)", lambda use: colours[use[1]], static_text("picture.css"))


def element(tag: str, inner: str = "", tip: str = "", **attributes: object) -> str:
    """`inner` is markup. In the name of an attribute `_` stands for `-`; one that is None is left out."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return f"<{tag}{written}>{f'<title>{plain(tip)}</title>' if tip else ''}{inner}</{tag}>"


def _attribute(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else plain(str(value))


def plain(words: str) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", words))


def text(words: str, x: object, y: float, style: str | None = None, **attributes: object) -> str:
    return element("text", plain(words), x=x, y=y, class_=style, **attributes)  # type: ignore[arg-type]


def text_width(words: str) -> float:
    return CHARACTER * sum(2 if east_asian_width(c) in "WF" else 1 for c in words)


def small_width(words: str) -> float:
    return text_width(words) * 11 / 12


def shortened(words: str, most: int) -> str:
    """Cut in the middle, because generated names differ at their ends."""
    tail = most // 3
    return words if len(words) <= most else f"{words[: most - tail - 1]}…{words[-tail:]}"


def text_lines(lines: Iterable[tuple[str, str]], room: float = 900, wrap: bool = False) -> Picture:
    """Lines of text, each with its style. One that is too long is wrapped or cut."""
    most = int(room / CHARACTER)
    if wrap:
        lines = [(part, style) for words, style in lines for part in textwrap.wrap(words, most)]
    cut = [(words if len(words) <= most else words[: most - 1] + "…", style) for words, style in lines]
    body = "".join(text(words, 0, 13 + 17 * i, f"ml-pre {style}") for i, (words, style) in enumerate(cut))
    return Picture(body, room, 17 * len(cut))


def first_lines(lines: Sequence[tuple[str, str]], most: int = MOST_LINES, further: int = 0) -> Picture:
    """The first `most` lines, and a count of the rest and of those `further` on."""
    if more := max(len(lines) - most, 0) + further:
        lines = [*lines[:most], (f"… {more:,} more lines", "ml-dim")]
    return text_lines(lines)
