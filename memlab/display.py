"""How results and progress show themselves."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

_MOST_LINES = 200


def preformatted(text: str) -> str:
    from html import escape

    lines = text.rstrip("\n").split("\n")
    hidden = len(lines) - _MOST_LINES
    shown = [line[:400] for line in lines[:_MOST_LINES]] + (
        [f"… {hidden:,} more lines"] if hidden > 0 else []
    )
    return '<pre style="white-space:pre;overflow-x:auto">' + escape("\n".join(shown)) + "</pre>"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from html import escape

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


@lru_cache(1024)
def size_in_words(size: int | None, sign: str = "") -> str:
    """`sign` is that of a `Peak`."""
    if sign:
        return sign + size_in_words(size)
    if size is None:
        return "size unknown"
    amount = float(size)
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{amount:.0f} {unit}" if unit == "B" or amount >= 100 else f"{amount:.3g} {unit}"
        amount /= 1024
    return f"{amount:,.0f} TiB"


def progress(shown: bool | None = None, delay: float = 1, **options: Any) -> tqdm[Any]:
    """A bar that appears if the work takes a while: in a terminal or notebook, or as `shown` says."""
    from tqdm import tqdm

    # In a notebook the bar is text too: a widget would be saved, and show as an error without its kernel.
    if in_notebook := "ipykernel" in sys.modules:
        options["file"] = sys.stdout
    is_live = sys.stderr.isatty() or in_notebook
    shown = is_live if shown is None else shown
    return tqdm(disable=not shown, delay=delay, leave=False, mininterval=0.2 if is_live else 10, **options)
