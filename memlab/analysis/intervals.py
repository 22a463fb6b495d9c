"""Where, within one block, each allocation is last used under any of its names."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

from memlab.analysis.liveness import Liveness
from memlab.analysis.origins import Origins
from memlab.ir import Block, Op
from memlab.semantics import Contracts


class Intervals:
    """Uses by the ops in `ignored`, such as the frees that a pass is about to move, do not count."""

    def __init__(self, origins: Origins, contracts: Contracts, ignored: Collection[Op] = ()) -> None:
        self._origins = origins
        flow = origins.flow
        self._liveness = Liveness(
            flow.function, contracts, lambda v: v if v.type.is_buffer or v in flow.handles else None, ignored
        )
        self._last: dict[Block, dict[Hashable, int]] = {}
        self._positions: dict[Block, dict[Op, int]] = {}
        # Whoever got a raw pointer or an async token may use the buffer at any later time.
        exposed = [handle for handle in flow.handles if not handle.type.is_tensor]
        exposed += (value for _, value in (*flow.lingering, *flow.deferred))
        self._untraceable = origins.escaped_keys.union(*map(origins.keys, exposed))

    def position(self, op: Op) -> int:
        block = op.block
        if block not in self._positions:
            self._positions[block] = {inner: i for i, inner in enumerate(block.ops)}
        return self._positions[block][op]

    def is_traceable(self, keys: Iterable[Hashable]) -> bool:
        """Whether every use of these allocations is a use of some value."""
        return self._untraceable.isdisjoint(keys)

    def last_use(self, block: Block, keys: Iterable[Hashable]) -> int:
        """The position of the block's last op that may use these allocations, or -1."""
        if block not in self._last:
            last = self._last[block] = {}
            for value, position in self._liveness.last_use[block].items():
                for key in self._origins.keys(value):
                    if position > last.get(key, -1):
                        last[key] = position
        return max([self._last[block].get(key, -1) for key in keys], default=-1)
