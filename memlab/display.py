"""HTML for results that show themselves in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

_MOST_LINES = 200


def preformatted(text: str) -> str:
    lines = text.rstrip("\n").split("\n")
    hidden = len(lines) - _MOST_LINES
    shown = [line[:400] for line in lines[:_MOST_LINES]] + (
        [f"… {hidden:,} more lines"] if hidden > 0 else []
    )
    return '<pre style="white-space:pre;overflow-x:auto">' + escape("\n".join(shown)) + "</pre>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:left">{escape(str(c))}</{tag}>' for c in cells)
            + "</tr>"
        )

    body = "".join(row(cells, "td") for cells in rows)
    return f'<table class="tex2jax_ignore"><thead>{row(header, "th")}</thead><tbody>{body}</tbody></table>'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
