"""Which values are still needed, and until where."""

from __future__ import annotations

from collections.abc import Callable, Collection, Set

from memlab.ir import Block, Op, Region, Value
from memlab.ir.graphs import reverse_postorder
from memlab.semantics import Contracts

_NONE: frozenset[Value] = frozenset()


class Liveness:
    """Liveness of the values within one function.

    `counts_as` says what a use of a value keeps alive: the value, the buffer that it views, or nothing.
    A use within a region counts as a use by each op around it. The ops in `ignored` use nothing.
    """

    def __init__(
        self,
        function: Op,
        contracts: Contracts,
        counts_as: Callable[[Value], Value | None],
        ignored: Collection[Op] = (),
    ) -> None:
        self.last_use: dict[Block, dict[Value, int]] = {}  # the position of the last op to use each value
        self.captures: dict[Op, Set[Value]] = {}  # what an op's regions use from outside it
        self._in: dict[Block, Set[Value]] = {}
        self._out: dict[Block, Set[Value]] = {}
        self._function = function
        self._contracts = contracts
        self._counts_as = counts_as
        self._ignored = ignored
        self._visit_region(function.regions[0])

    def live_in(self, block: Block) -> Set[Value]:
        """The values from other blocks that this block, or one it leads to in its region, uses."""
        return self._in.get(block, _NONE)

    def live_out(self, block: Block) -> Set[Value]:
        """The values that the block's successors need, apart from those passed as arguments."""
        return self._out.get(block, _NONE)

    def is_live_after(self, value: Value, op: Op) -> bool:
        """Whether some path from just after `op` uses `value`, which must be in scope there."""
        for outer in (op, *op.ancestors()):
            if outer is self._function:
                break
            block = outer.block
            if value in self.live_out(block) or self.last_use[block].get(value, -1) > block.ops.index(outer):
                return True
            if value.block.region is block.region:
                break
            repeats = not self._contracts.effects(block.region.op).runs_one_region
            if repeats and value in self.captures.get(block.region.op, _NONE):
                return True
        return False

    def _visit_region(self, region: Region) -> Set[Value]:
        for block in region.blocks:
            self._visit_block(block)
        if len(region.blocks) > 1:
            self._propagate(reverse_postorder(region)[::-1])
        return self.live_in(region.blocks[0]) if region.blocks else _NONE

    def _visit_block(self, block: Block) -> None:
        last: dict[Value, int] = {}
        counts_as, ignored = self._counts_as, self._ignored
        for position, op in enumerate(block.ops):
            if op in ignored:
                continue
            for operand in op.operands:
                if (value := counts_as(operand)) is not None:
                    last[value] = position
            for region in op.regions:
                if used := self._visit_region(region):
                    self.captures[op] = self.captures[op] | used if op in self.captures else used
                    last.update(dict.fromkeys(used, position))
        self.last_use[block] = last
        if last:
            self._in[block] = {value for value in last if value.block is not block}

    def _propagate(self, blocks: list[Block]) -> None:
        changed = True
        while changed:
            changed = False
            for block in blocks:
                needed = _NONE.union(*(self.live_in(successor) for successor in block.successors))
                if len(needed) > len(self.live_out(block)):
                    self._out[block] = needed
                    self._in[block] = self.live_in(block) | {v for v in needed if v.block is not block}
                    changed = True
