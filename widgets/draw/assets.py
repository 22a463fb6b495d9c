"""The front end's files, put together as the one script and one style sheet that a widget may have."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parents[1] / "static"


def static_text(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


@cache
def script(entry: str, panes: tuple[tuple[str, str, str, str], ...] = ()) -> str:
    """A module whose constant `started` is what `entry` returns. static/loader.js describes `panes`."""
    folders = ("core", "ir", "parts", "panes", "timeline") if panes else ("core", "course")
    paths = [entry, *sorted(f"{f}/{path.name}" for f in folders for path in (_STATIC / f).glob("*.js"))]
    arguments = [{path: static_text(path) for path in paths}, entry, panes]
    literal = json.dumps(arguments, separators=(",", ":")).replace("<", "\\u003c")  # never "</script>"
    return f"{static_text('loader.js')}\nconst started = await load(...{literal});\n"


@cache
def style() -> str:
    paths = [*sorted(_STATIC.glob("*.css")), *sorted(_STATIC.glob("panes/*.css"))]
    return "".join(path.read_text(encoding="utf-8") for path in paths)
