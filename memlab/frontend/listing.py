"""Custom syntax in which every line knows its op and every name its value, for views to draw."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from memlab import weights
from memlab.frontend.printing import VALUE_TOKEN, print_tagged, result_groups, values_by_token
from memlab.frontend.tagged import TAG
from memlab.frontend.tool import PART_MARKER, OptTool
from memlab.ir import Block, Module, Op, Value

_FLAGS = (
    "--mlir-print-debuginfo",
    "--mlir-elide-elementsattrs-if-larger=64",
    "--mlir-elide-resource-strings-if-larger=64",
)
_ALIAS = re.compile(rf'^(#loc\d*) = loc\((?:"{TAG}(\d+)")?.*\n', re.M)
_OP_END = re.compile(rf'(#loc\d*)\)|"{TAG}(\d+)"\)')
_LOCATION = re.compile(rf' loc\((?:#loc\d*|"{TAG}\d+"|unknown)\)')
_OP_START = re.compile(r'\s*(?:%[^=]* = )?"?([\w.$]+)')

Piece = tuple[str, Value | None]


class Line(NamedTuple):
    """`pieces` join to the line's text; each names the value that it spells, if any."""

    pieces: Sequence[Piece]
    op: Op | None  # the op that starts, goes on or ends here
    starts_op: bool
    block: Block | None  # set on a label line

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.pieces)


def listing(module: Module, tool: OptTool) -> list[Line]:
    """The module's lines, with large constants elided. Implicit terminators have none."""
    text = weights.elided(print_tagged(module, tool, _FLAGS))
    # Lines share their pieces, since names and types come again and again.
    pieces_of = cache(partial(_pieces, values_by_token(module, VALUE_TOKEN.findall(text))))
    ops = {str(op.id): op for op in module.walk()}
    lines: list[Line] = []
    for part, top in zip(text.split(PART_MARKER), module.parts):
        if lines:
            lines.append(Line([("// -----", None)], None, False, None))
        lines += _Part(part, top, ops, pieces_of).lines
    return lines


def _pieces(values_of: Mapping[str, Sequence[Value]], text: str) -> Sequence[Piece]:
    """Those of a `VALUE_TOKEN`, or of the text between two."""
    values = values_of.get(text)
    if not values:
        return ((text, None),) if text else ()
    if len(values) == 1:
        return ((repr(values[0]), values[0]),)
    listed = [piece for group in result_groups(values) for piece in (group, (", ", None))]
    return *listed[:-1], (" = ", None)


class _Part:
    """Ops are matched to lines by their locations, each of which is printed on its op's last line."""

    def __init__(
        self, text: str, top: Op, ops: dict[str, Op], pieces_of: Callable[[str], Sequence[Piece]]
    ) -> None:
        self.lines: list[Line] = []
        self._top = top
        self._pieces_of = pieces_of
        self._open: list[Op] = []
        aliases = dict(_ALIAS.findall(text))
        waiting: list[str] = []
        for line in _ALIAS.sub("", text).strip("\n").split("\n"):
            head, _, last_location = line.rpartition(" loc(")
            end = _OP_END.fullmatch(last_location)
            rest = head if end else line
            waiting.append(_LOCATION.sub("", rest) if " loc(" in rest else rest)
            if end and (op := ops.get(end[2] or aliases.get(end[1], ""))):
                self._place(waiting, op)
                waiting = []
        self.lines += [Line([(line, None)], None, False, None) for line in waiting if line]

    def _place(self, lines: list[str], ending: Op) -> None:
        to_start: list[Op] = []
        op: Op | None = ending
        innermost = self._open[-1] if self._open else self._top.parent
        while op is not None and op is not innermost:
            to_start.append(op)
            op = op.parent
        for line in lines:
            word = _OP_START.match(line)
            starts = bool(to_start and word and to_start[-1].name.endswith(word[1]))
            block = None
            if starts:
                self._open.append(to_start.pop())
            elif to_start and line.lstrip().startswith("^"):
                block = to_start[-1].block
            pieces = tuple(chain.from_iterable(map(self._pieces_of, VALUE_TOKEN.split(line))))
            self.lines.append(Line(pieces, self._open[-1] if self._open else None, starts, block))
        if self._open and self._open[-1] is ending:
            self._open.pop()
