"""The peak as an icicle chart: each box is as wide as its bytes, and is split up in the row below it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple

from memlab.display import size_in_words
from memlab.ir.locations import Frame
from memlab.memory.measuring import Held
from memlab.widgets.draw.svg import CHARACTER, Picture, element, shortened, text
from memlab.widgets.panes.memory.usage import INPUT_FILE, frames_of, stack_of

_DEEPEST = 16  # rows; of a deeper stack, the inner frames are shown
_ROW, _WIDTH = 21, 900


class Level(NamedTuple):
    """A scope or a frame. `place` is its file and line, if it has one."""

    name: str
    place: tuple[str, int] | None = None


class Box(NamedTuple):
    """`start` is in bytes from the left. `id` is that of a buffer, or 0 for a box that is split up."""

    depth: int
    start: int
    bytes: int
    name: str
    place: tuple[str, int] | None
    id: int = 0
    is_needed: bool = True


def by_scope(held: Held) -> list[Level]:
    """The scopes of each call, the function that it calls, and at last the buffer's own scopes."""
    names: list[str] = []
    for call, inner in zip(held.calls, [*held.calls[1:], held.value.block.region.op]):
        callee = next(op.symbol for op in (inner, *inner.ancestors()) if op.symbol)
        names += [*call.source.scopes, f"@{callee}"]
    source = held.value.source
    return [Level(name) for name in (*names, *(source.scopes or [source.scope])) if name]


def by_call_stack(held: Held) -> list[Level]:
    """A line of the MLIR is shown only for a call: a buffer's own would say no more than its name."""
    frames = stack_of(held)[0 if held.value.source.stack else 1 :]
    return [Level(_in_words(frame), (frame.file, frame.line)) for frame in reversed(frames)]


def _in_words(frame: Frame) -> str:
    if frame.file == INPUT_FILE:
        return f"call on line {frame.line}"
    return f"{frame.function or PureWindowsPath(frame.file).name}:{frame.line}"


def boxes(root: str, buffers: Sequence[Held], path_of: Callable[[Held], list[Level]]) -> list[Box]:
    paths = [([Level(root), *path_of(held)[-_DEEPEST:]], held) for held in buffers if held.bytes]
    return list(_split(paths, 0, 0))


def _split(paths: Sequence[tuple[list[Level], Held]], depth: int, start: int) -> Iterator[Box]:
    """The boxes from this depth down, the widest first. A buffer whose path has ended is a box of its own."""
    groups: dict[Level | int, list[tuple[list[Level], Held]]] = {}
    for number, (path, held) in enumerate(paths):
        groups.setdefault(path[depth] if depth < len(path) else number, []).append((path, held))
    sizes = {key: sum(held.bytes or 0 for _, held in group) for key, group in groups.items()}
    for key in sorted(groups, key=lambda key: -sizes[key]):
        if isinstance(key, Level):
            yield Box(depth, start, sizes[key], *key)
            yield from _split(groups[key], depth + 1, start)
        else:
            held = paths[key][1]
            place = frames_of(held.value)[0][:2]
            yield Box(depth, start, sizes[key], repr(held.value), place, held.value.id, held.is_needed)
        start += sizes[key]


def picture(chart: Sequence[Box]) -> Picture:
    body, scale = "", _WIDTH / chart[0].bytes
    for box in (box for box in chart if box.bytes * scale >= 1):
        x, y, width = box.start * scale, box.depth * _ROW, box.bytes * scale
        room = int(width / CHARACTER) - 1
        label = f"{box.name} {size_in_words(box.bytes)}"
        shape = element("rect", x=x, y=y, width=width, height=_ROW - 2)
        words = text(shortened(label, room), x + 4, y + 14, "ml-small") if room > 3 else ""
        body += element("g", shape + words, label, class_="ml-box ml-heap" if box.id else "ml-box")
    return Picture(body, _WIDTH, _ROW * (1 + max(box.depth for box in chart)))
