"""What each allocation and call of a function surely adds to its live bytes, and what it may add."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from memlab.analysis import peaks
from memlab.analysis.lanes import NEVER_FREED, Lifetime, Lifetimes
from memlab.analysis.origins import Origins
from memlab.analysis.peaks import Share
from memlab.analysis.whole_module import Analysis
from memlab.ir import Block, Op, Region, Value
from memlab.ir.graphs import components
from memlab.semantics import Role
from memlab.semantics.dialects import loop_of

# How often a block runs in one call of its function, from the best known to the worst.
_ONCE, _AT_MOST_ONCE, _REPEATEDLY, _IN_PARALLEL = range(4)
_BY_REGION_KIND = {"once": _ONCE, "choice": _AT_MOST_ONCE, "loop": _REPEATEDLY, "while": _REPEATEDLY}


class Footprint(NamedTuple):
    """What callers need to know of a function's memory.

    results           by position, the size of each result that is always one new allocation
    repeated_results  the positions that return such an allocation a second time
    left              what else may still be allocated when it has returned
    """

    lifetimes: Lifetimes
    results: Mapping[int, int]
    repeated_results: Collection[int]
    left: Share


class Shares:
    """Collects the shares in `found`. `called` has the callee of each call, where that is known."""

    def __init__(
        self, analysis: Analysis, origins: Origins, called: Mapping[Op, Footprint], finish: int
    ) -> None:
        self._calls = analysis.calls
        self._effects = analysis.contracts.effects
        self._origins = origins
        self._called = called
        self._finish = finish
        self._runs: dict[Block, int] = {}
        self._given: dict[Op | None, list[Share]] = {}  # the shares of each op's results
        self._kept: dict[Value, Share] = {}  # buffers that every run holds until it returns
        self._left: list[Share] = []
        self.found: list[Share] = []
        for doubt in set(map(self._blind_spot, origins.flow.ops)) - {""}:
            self._add_lasting(Share(0, finish, 0, None, doubt))

    def _blind_spot(self, op: Op) -> str:
        """Why the op may take memory that no lane shows, or ""."""
        effects = self._effects(op)
        for result in op.results:
            if result.type.is_tensor:
                return peaks.TENSORS
        if op in self._called:
            return ""
        if op in self._calls.callee and self._calls.callee[op] in op.ancestors():
            return peaks.RECURSIVE
        if not effects.known or op in self._calls.callee or op in self._calls.targets:
            return peaks.UNSEEN
        may_allocate = effects.role is Role.CALL or effects.fresh or not effects.declared
        is_opaque = may_allocate and any(not (v.type.is_buffer or _is_number(v)) for v in op.results)
        return peaks.UNSEEN if is_opaque else ""

    def add_buffer(self, lane: Lifetime, is_freed: bool, may_be_freed: bool) -> None:
        """`is_freed` says that the block which makes the buffer surely frees it, at the lane's end."""
        value, call = lane.value, lane.value.op
        if call and call in self._called and call.results.index(value) not in self._called[call].results:
            return  # it is part of what the callee leaves
        share = self._while_alive(lane)
        self._given.setdefault(call, []).append(share)
        if is_freed:
            self.found.append(share)
        elif self._how_often(value.block) >= _REPEATEDLY:
            doubt = peaks.LEAKING if lane.fate == NEVER_FREED else peaks.UNSURE_END
            self._add_lasting(share._replace(most=None, doubt=peaks.DYNAMIC if lane.size is None else doubt))
        elif may_be_freed:
            self.found.append(Share(lane.start, lane.start, share.least, share.most, share.doubt))
            doubt = peaks.UNSURE_END if share.most is not None else share.doubt
            self._add_lasting(Share(lane.start + 1, self._finish, 0, share.most, doubt))
        else:
            self.found.append(share._replace(end=self._finish))
            self._kept[value] = share
            if lane.fate == NEVER_FREED:
                self._left.append(self._kept.pop(value))

    def _while_alive(self, lane: Lifetime) -> Share:
        value, runs = lane.value, self._how_often(lane.value.block)
        if lane.size is None:
            return Share(lane.start, lane.end, 0, None, peaks.DYNAMIC)
        if runs == _IN_PARALLEL:
            return Share(lane.start, lane.end, 0, None, peaks.PARALLEL)
        if value.op not in self._called and value.type.shaped.layout:
            return Share(lane.start, lane.end, 0, None, peaks.LAYOUT)
        if not self._origins.is_allocation(value):
            return Share(lane.start, lane.end, 0, lane.size, peaks.UNSURE_END)
        return Share(lane.start, lane.end, lane.size if runs == _ONCE else 0, lane.size, peaks.MAY_NOT_RUN)

    def add_call(self, call: Op, time: int) -> None:
        """The buffers that the call returns must have been added."""
        callee, runs, results = self._called[call], self._how_often(call.block), self._given.get(call, ())
        peak, left = callee.lifetimes.peak, callee.left
        least = max(peak.least - sum(share.least for share in results), 0) if runs == _ONCE else 0
        if peak.most is None or runs == _IN_PARALLEL:
            self.found.append(Share(time, time, least, None, peak.doubt or peaks.PARALLEL))
        else:
            most = max(peak.most - sum(share.most or 0 for share in results), least)
            self.found.append(Share(time, time, least, most, peak.doubt or peaks.MAY_NOT_RUN))
        if left.most == 0:
            return
        after = left._replace(start=time + 1, end=self._finish)
        if runs >= _REPEATEDLY:
            after = after._replace(least=0, most=None, doubt=peaks.LEAKING if left.least else left.doubt)
        elif runs == _AT_MOST_ONCE:
            after = after._replace(least=0, doubt=left.doubt or peaks.MAY_NOT_RUN)
        self._add_lasting(after)

    def _add_lasting(self, share: Share) -> None:
        self.found.append(share)
        self._left.append(share)

    def footprint(self, lifetimes: Lifetimes) -> Footprint:
        returns = self._origins.flow.returns
        results: dict[int, int] = {}
        first_position: dict[Value, int] = {}
        repeated = []
        for position, value in enumerate(returns[0].operands if len(returns) == 1 else ()):
            root = self._origins.root(value)
            if root in first_position:
                repeated.append(position)
            elif (share := self._kept.get(root)) and share.least == share.most:
                results[position], first_position[root] = share.least, position
        # The caller may free these under some name, or not.
        unsure = [share for value, share in self._kept.items() if value not in first_position]
        left = self._left + [share._replace(least=0, doubt=peaks.UNSURE_END) for share in unsure]
        total = peaks.bounded(0, [share._replace(start=0, end=0) for share in left], 1)
        return Footprint(lifetimes, results, repeated, Share(0, 0, total.least, total.most, total.doubt))

    def _how_often(self, block: Block) -> int:
        if block not in self._runs:
            self._rate_blocks(block.region)
        return self._runs.get(block, _AT_MOST_ONCE)

    def _rate_blocks(self, region: Region) -> None:
        op, outer = region.op, _ONCE
        if op is not self._origins.flow.function:
            flow, loop = self._effects(op).contract.regions, loop_of(op)
            is_sequential = flow and not (loop and loop.is_parallel)
            own = _BY_REGION_KIND.get(flow.kind, _IN_PARALLEL) if flow and is_sequential else _IN_PARALLEL
            outer = max(own, self._how_often(op.block))
        for group in components(region.blocks, lambda block: block.successors):
            for block in group:
                in_cycle = len(group) > 1 or block in block.successors
                own = _REPEATEDLY if in_cycle else _ONCE if block.is_entry else _AT_MOST_ONCE
                self._runs[block] = max(outer, own)


def _is_number(value: Value) -> bool:
    return value.type.bits is not None or value.type.is_vector
