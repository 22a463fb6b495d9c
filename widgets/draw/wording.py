"""Glyphs and phrases that several views share."""

from __future__ import annotations

from memlab.analysis.lanes import RECEIVED
from memlab.ir import Op, Value
from memlab.semantics import GLOBAL, HEAP, STACK

_ORIGIN_GLYPHS = {
    HEAP: "■",
    STACK: "▲",
    GLOBAL: "◆",
    "argument": "▷",
    "memory": "↧",
    "unknown": "?",
    RECEIVED: "↳",
}
_FAULT_TITLES = {"abi-violation": "Breach of the ABI", "assertion": "Failed assertion"}


def fault_title(kind: str) -> str:
    return _FAULT_TITLES.get(kind, kind.replace("-", " ").capitalize())


def origin_look(kind: str, generated: bool = False) -> tuple[str, str, str]:
    """The glyph, the colour class and the name of a kind of origin."""
    if generated and kind not in (STACK, GLOBAL):
        return "✱", "ml-generated", "made by a pass"
    if kind in _ORIGIN_GLYPHS:
        return _ORIGIN_GLYPHS[kind], f"ml-{kind}", "loaded" if kind == "memory" else kind
    return "▣", "ml-device", kind


def place(node: Op | Value) -> str:
    return f"line {node.line}" if node.line else "no source line"


def source_in_words(node: Op | Value) -> str:
    """The scope and place in the program's own source, without the file's folders; or ""."""
    source = node.source
    if not source.place:
        return source.scope
    short = source.place._replace(file=source.place.file.replace("\\", "/").rpartition("/")[2])
    return str(source._replace(stack=(short,)))


def full_place(node: Op | Value) -> str:
    return f"{place(node)} [{source_in_words(node)}]" if node.source else place(node)


def made_by(op: Op) -> str:
    """Which pass and rule made the op, or "" if the user wrote it."""
    return ": ".join(filter(None, op.generated or ()))
