"""The front end's files, put together as the one script and one style sheet that a widget may have."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parents[1] / "static"


def static_text(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


@cache
def script() -> str:
    """The loader and every module. `load(SOURCES, name)` then imports one."""
    sources = {path.name: static_text(path.name) for path in sorted(_STATIC.glob("*.js"))}
    return f"{sources.pop('loader.js')}\nconst SOURCES = {script_literal(sources)};\n"


def script_literal(data: object) -> str:
    """JSON that cannot close the script element it stands in."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


@cache
def style() -> str:
    return "".join(static_text(path.name) for path in sorted(_STATIC.glob("*.css")))
