"""The loops that a region's branches form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memlab.ir import Block, Region
from memlab.ir.graphs import components


class Cycle(NamedTuple):
    """Blocks that all reach each other. `header` is None if control can enter at more than one."""

    header: Block | None
    blocks: list[Block]
    parts: list[Block | Cycle]  # the blocks but the header, each after those that lead to it


class Cycles:
    def __init__(self, region: Region) -> None:
        self.ways_in: dict[Block, list[Block]] = {}
        for block in region.blocks:
            for target in block.successors:
                self.ways_in.setdefault(target, []).append(block)
        self.by_header: dict[Block, Cycle] = {}
        self.parts = list(self._split(region.blocks[:1], set(region.blocks)))

    def _split(self, starts: Sequence[Block], among: set[Block]) -> Iterator[Block | Cycle]:
        for group in components(starts, lambda block: [s for s in block.successors if s in among])[::-1]:
            if len(group) == 1 and group[0] not in group[0].successors:
                yield group[0]
                continue
            inside = set(group)
            headers = [block for block in group if not inside.issuperset(self.ways_in[block])]
            rest = inside.difference(headers)
            parts = list(self._split([s for header in headers for s in header.successors if s in rest], rest))
            cycle = Cycle(headers[0] if len(headers) == 1 else None, group, parts)
            if cycle.header:
                self.by_header[cycle.header] = cycle
            yield cycle
