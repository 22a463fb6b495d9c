"""Gives blocks their own labels back in text where the opt tool numbered them."""

from __future__ import annotations

import re

from memlab.ir import Block, Op
from memlab.ir.syntax import STRING

_LABEL = re.compile(rf"{STRING}|  // (?:pred:|\d+ preds:|no predecessors).*|\^bb([1-9]\d*)")


def restore_labels(text: str, root: Op) -> str:
    """Replace block numbers by labels. They stay if the text does not list blocks in the order of a walk."""
    if "^bb1" not in text:
        return text
    mentions: list[tuple[int, Block]] = []
    _collect(root, mentions)
    if [int(number) for number in _LABEL.findall(text) if number] != [number for number, _ in mentions]:
        return text
    blocks = (block for _, block in mentions)

    def replace(found: re.Match[str]) -> str:
        # The list of predecessors would name the numbers, so it goes.
        return repr(next(blocks)) if found[1] else found[0] if found[0][0] == '"' else ""

    return _LABEL.sub(replace, text)


def _collect(parent: Op, mentions: list[tuple[int, Block]]) -> None:
    for region in parent.regions:
        numbers = {block: number for number, block in enumerate(region.blocks)}
        for block, number in numbers.items():
            if number:
                mentions.append((number, block))
            for op in block.ops:
                mentions += [(numbers[successor], successor) for successor in op.successors]
                _collect(op, mentions)
