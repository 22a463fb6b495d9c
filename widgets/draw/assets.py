"""The front end's files, put together as the one script and one style sheet that a widget may have."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parents[1] / "static"
_Tabs = tuple[tuple[str, str, str, str], ...]


def static_text(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def script(entry: str, panes: _Tabs = ()) -> str:
    """A module whose constant `started` is what `entry` returns. static/loader.js describes `panes`."""
    return f"{static_text('loader.js')}\nconst started = await load(...{_arguments(entry, panes)});\n"


def widget_script(entry: str, panes: _Tabs = ()) -> str:
    """The module of an anywidget whose `render` is in what `entry` returns."""
    return f"{static_text('loader.js')}\nexport default widget(...{_arguments(entry, panes)});\n"


@cache
def _arguments(entry: str, panes: _Tabs) -> str:
    folders = ("core", "ir", "parts", "panes", "timeline") if panes else ("core", "course")
    paths = [entry, *sorted(f"{f}/{path.name}" for f in folders for path in (_STATIC / f).glob("*.js"))]
    arguments = [{path: static_text(path) for path in paths}, entry, panes]
    return json.dumps(arguments, separators=(",", ":")).replace("<", "\\u003c")  # never "</script>"


@cache
def style() -> str:
    paths = [*sorted(_STATIC.glob("*.css")), *sorted(_STATIC.glob("panes/*.css"))]
    return "".join(path.read_text(encoding="utf-8") for path in paths)
