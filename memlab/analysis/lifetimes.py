"""When each allocation of a function is made, last needed and freed, in program order.

Program order lays the two sides of a branch end to end and passes through a loop once, so lanes
are estimates to look at; the peak says how far it is proved. What is safe is for the checker to say.
Where buffers meet in one value that is then freed, such as a loop's argument, that value has a lifetime of
its own, so that only one of them counts. A call counts as much as its callee holds at its own peak.
"""

from __future__ import annotations

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from memlab.analysis.flow import reach
from memlab.analysis.lanes import (
    EACH_ITERATION,
    FREED,
    HANDED_OVER,
    NEVER_FREED,
    RECEIVED,
    RETURNED,
    SCOPED,
    Call,
    Lifetime,
    Lifetimes,
)
from memlab.analysis.origins import Origins
from memlab.analysis.peak_shares import Footprint, Shares
from memlab.analysis.whole_module import Analysis
from memlab.ir import Block, Op, Value, attributes
from memlab.ir.graphs import postorder, reverse_postorder
from memlab.ir.memory import collector_paused
from memlab.semantics import GLOBAL, STACK, Contracts, Role
from memlab.semantics.resources.sizes import static_bytes

_FOUND: WeakKeyDictionary[Analysis, dict[Op, Footprint]] = WeakKeyDictionary()


def constant_of(value: Value, contracts: Contracts) -> int | None:
    """The number that an integer value is, if a constant defines it."""
    is_constant = value.op is not None and contracts.effects(value.op).role is Role.CONSTANT
    text = value.op.attr("value", lifted=True) if value.op and is_constant else None
    return (
        attributes.integer(text) if text and (text[0] in "-0123456789" or text in ("true", "false")) else None
    )


def frees_by(op: Op, origins: Origins, contracts: Contracts) -> list[tuple[Value, Value | None]]:
    """What an op may free, each with the flag that decides it unless that is surely true."""
    effects = contracts.effects(op)
    if effects.role is not Role.CONDITIONAL_FREE:
        return [(op.operands[i], None) for i in effects.frees]
    buffers, flags, retained = op.segments()
    kept = set(map(origins.root, retained))
    entries = ((buffer, flag, constant_of(flag, contracts)) for buffer, flag in zip(buffers, flags))
    return [
        (b, None if truth else flag)
        for b, flag, truth in entries
        if truth != 0 and origins.root(b) not in kept
    ]


def lifetimes(analysis: Analysis, function: Op) -> Lifetimes:
    """The lifetime of every buffer that the function allocates or that a call gives it."""
    found, calls = _FOUND.setdefault(analysis, {}), analysis.calls

    def callees_to_do(caller: Op) -> list[Op]:
        return [f for call in calls.calls_in[caller] if (f := calls.callee.get(call)) and f not in found]

    if function not in found:
        with collector_paused():
            for each in postorder([function], callees_to_do):
                found[each] = _Facts(analysis, each, found).footprint()
    return found[function].lifetimes


def highest_peak(analysis: Analysis) -> Op | None:
    """The function with the highest peak, of those that the module does not call itself."""
    calls = analysis.calls
    entries = [function for function in calls.functions if function not in calls.calls_of] or calls.functions
    peaks = {function: lifetimes(analysis, function).peak for function in entries}
    return max(peaks, key=lambda each: (peaks[each].bytes, peaks[each].most is None), default=None)


class _Facts:
    """`known` has the functions that this one calls, except those that recursion leaves open."""

    def __init__(self, analysis: Analysis, function: Op, known: Mapping[Op, Footprint]) -> None:
        self._analysis = analysis
        self._callee = analysis.calls.callee
        reached = ((call, self._callee.get(call)) for call in analysis.calls.calls_in[function])
        self._called = {call: known[callee] for call, callee in reached if callee and callee in known}
        self.origins = analysis.origins(function)
        self.flow = self.origins.flow
        self.contracts = analysis.contracts
        self.effects = analysis.contracts.effects
        self.ops: list[Op] = []  # an op with regions comes twice: as it starts and as it ends
        self.first: dict[Op, int] = {}
        self.last: dict[Op, int] = {}
        self._block_starts: dict[Block, int] = {}
        self._loop_around: dict[Op, Op] = {}
        self._ordered = analysis.orderings.of
        self._lay_out(function, None)
        self._waits = analysis.orderings.first_waits(self.ops)
        self.finish = len(self.ops) - 1

        self._uses: dict[Value, list[int]] = {}
        last_uses: dict[Value, int] = {}
        for op, time in self.first.items():
            for value in self._used_by(op):
                root = self.origins.root(value)
                self._uses.setdefault(root, []).append(time)
                last_uses[value] = max(last_uses.get(value, 0), self._needed_until(root, op))
        last_uses.update((value, self.finish) for _, value in self.flow.captured)
        self._frees: dict[Value, list[Op]] = {}
        last_frees: dict[Value, int] = {}
        freers = dict.fromkeys(op for op, _ in self.flow.freed if op in self.first)
        direct = [(op, value) for op in freers for value, _ in frees_by(op, self.origins, self.contracts)]
        self._sure_frees = {(op, root) for op in freers for root in self._surely_freed_by(op)}
        for op, value in direct + [
            pair for pair in self.flow.freed if self.effects(pair[0]).role is Role.CALL
        ]:
            if op in self.first:
                self._frees.setdefault(self.origins.root(value), []).append(op)
                last_frees[value] = max(last_frees.get(value, 0), self.first[op])
        returns = {v: self.first[op] for op in self.flow.returns if op in self.first for v in op.operands}
        self._passed_on: dict[Value, list[tuple[int, Value]]] = {}
        for source, target, kind, op in self.flow.edges:
            if kind in ("yield", "branch") and self.origins.root(target) is target and op in self.first:
                for giver in self._choices(source):
                    if giver is not target:
                        self._passed_on.setdefault(giver, []).append((self.first[op], target))
        self._last_use = self._latest(last_uses)
        self._last_free = self._latest(last_frees)
        self._last_return = self._latest({v: time for v, time in returns.items() if v.type.is_buffer})

    def _choices(self, value: Value) -> list[Value]:
        """The value's root and, if that is a select, the roots that it chooses from."""
        root, sources = self.origins.root, self.flow.sources

        def options(chosen: Value) -> list[Value]:
            edges = () if chosen in self.flow.entries else sources.get(chosen, ())
            return [root(edge.source) for edge in edges if edge.kind == "select"]

        return reach([root(value)], options)

    def _surely_freed_by(self, op: Op) -> list[Value]:
        """The roots of the buffers that the op frees whenever it runs."""
        role, origins = self.effects(op).role, self.origins
        if role is not Role.CONDITIONAL_FREE:
            freed = () if role in (Role.CALL, Role.REALLOC) else self.effects(op).frees
            return [origins.root(op.operands[i]) for i in freed]
        buffers, flags, retained = op.segments()
        unsure = [buffer for buffer, flag in zip(buffers, flags) if not constant_of(flag, self.contracts)]
        spared = {key for value in (*retained, *unsure) for key in origins.keys(value)}
        return [origins.root(buffer) for buffer in buffers if spared.isdisjoint(origins.keys(buffer))]

    def _lay_out(self, parent: Op, loop: Op | None) -> None:
        for region in parent.regions:
            for block in reverse_postorder(region):
                self._block_starts[block] = len(self.ops)
                for op in filter(self._takes_time, block.ops):
                    self.first[op] = len(self.ops)
                    self.ops.append(op)
                    if loop:
                        self._loop_around[op] = loop
                    if op.regions:
                        self._lay_out(op, loop if self.effects(op).runs_one_region else op)
                        self._close(op)
                    self.last[op] = len(self.ops) - 1

    def _takes_time(self, op: Op) -> bool:
        effects = self.effects(op)
        if op.regions or op is op.block.ops[-1] or op in self._ordered:
            return True
        if not self.flow.handles.isdisjoint(op.operands):
            return True
        return self._calls_allocator(op) or (effects.touches_buffers and effects.allocator != GLOBAL)

    def _calls_allocator(self, op: Op) -> bool:
        return op in self._called and self._called[op].lifetimes.peak.most != 0

    def _close(self, op: Op) -> None:
        """A body that only computes on numbers takes no time of its own."""
        inner = self.ops[self.first[op] + 1 :]
        if any(self.effects(each).touches_buffers or self._calls_allocator(each) for each in reversed(inner)):
            self.ops.append(op)
        else:
            del self.ops[self.first[op] + 1 :]
            for each in inner:
                self.first[each] = self.last[each] = self.first[op]

    def _used_by(self, op: Op) -> list[Value]:
        effects = self.effects(op)
        if effects.role in (Role.CALL, Role.RETURN) or not effects.known:
            used = [operand for operand in op.operands if operand.type.is_buffer]
        else:
            used = [op.operands[i] for i in (*effects.reads, *effects.writes)]
        return used + [v for v in op.operands if v in self.flow.handles] if self.flow.handles else used

    def _needed_until(self, value: Value, user: Op) -> int:
        """A use lasts until the wait for its work, and the end of each loop that the value is outside of."""
        work = (user, *user.ancestors()) if self._waits else ()
        awaited = [self.last[self._waits[op]] for op in work if op in self._waits]
        defined = self.first.get(value.op or value.block.region.op, -1)
        while (loop := self._loop_around.get(user)) and self.first[loop] > defined:
            user = loop
        return max([self.last[user], *awaited])

    def _latest(self, times: Mapping[Value, int]) -> dict[Value, int]:
        """For each value, the greatest time of any that it may flow into."""
        found: dict[Value, int] = {}
        for start in sorted(times, key=times.__getitem__, reverse=True):
            pending = [start]
            for value in pending:
                if value not in found:
                    found[value] = times[start]
                    pending += [edge.source for edge in self.flow.sources.get(value, ())]
        return found

    def footprint(self) -> Footprint:
        lanes = sorted(self._lanes(), key=lambda lane: lane.start)
        shares = Shares(self._analysis, self.origins, self._called, self.finish)
        unsure = self._latest(dict.fromkeys([*self.flow.handles, *(v for _, v in self.flow.captured)], 0))
        given: dict[Op | None, int] = {}
        for lane in lanes:
            value = lane.value
            given[value.op] = given.get(value.op, 0) + (lane.size or 0)
            if lane.allocator not in (STACK, RECEIVED):
                may_be_freed = value in self._last_free or value in unsure
                shares.add_buffer(lane, self._is_surely_freed(value), may_be_freed)
        calls = []
        for op, callee in self._called.items():
            if op in self.first and self._calls_allocator(op):
                shares.add_call(op, self.first[op])
                size = max(callee.lifetimes.peak.bytes - given.get(op, 0), 0)
                calls.append(Call(op, self._callee[op], self.first[op], size, _leaked(callee.lifetimes)))
        slots = [slot for view in self.flow.shifting if (slot := self._slot(view))]
        return shares.footprint(Lifetimes(self.ops, lanes, slots, calls, shares.found))

    def _lanes(self) -> list[Lifetime]:
        entries = (origin for origins in self.flow.entries.values() for origin in origins)
        pending = [(o.value, o.kind) for o in entries if o.is_local and o.value.op in self.first]
        lanes: dict[Value, Lifetime] = {}
        first_gone: dict[Value, int] = {}  # for a taker, when the first of its givers' lanes is over
        for value, allocator in pending:
            if value not in lanes and not self._repeats_a_result(value):
                lane = lanes[value] = self._lifetime(value, allocator)
                for taker in self._takers(value) if allocator != STACK else ():
                    pending.append((taker, RECEIVED))
                    is_carried_round = lane.start >= self._start(taker)
                    gone = 0 if is_carried_round else lane.end + 1
                    first_gone[taker] = min(first_gone.get(taker, gone), gone)
        for taker, time in first_gone.items():
            lanes[taker] = lanes[taker]._replace(counted_from=min(time, self.finish))
        return list(lanes.values())

    def _repeats_a_result(self, value: Value) -> bool:
        call = value.op
        return call in self._called and call.results.index(value) in self._called[call].repeated_results

    def _size(self, value: Value) -> int | None:
        """A callee knows the size of the allocation of which its result may be only a view."""
        call = value.op
        returned = self._called[call].results.get(call.results.index(value)) if call in self._called else None
        if returned is None and value.type.is_resource and value not in self.flow.entries:
            sizes = [self._size(origin.value) for origin in self.flow.origins(value) if origin.is_local]
            return None if None in sizes else max(filter(None, sizes), default=None)
        return static_bytes(value, self.contracts) if returned is None else returned

    def _lifetime(self, value: Value, allocator: str) -> Lifetime:
        start, uses = self._start(value), self._uses.get(value, [])
        needed = max(start, self._last_use.get(value, 0))
        own_frees = self._frees.get(value, [])
        frees = [self.first[op] for op in own_frees]
        certain = [self.first[op] for op in own_frees if self._surely_frees(op, value)]
        last_free, returned = self._last_free.get(value, -1), self._last_return.get(value, -1)
        passed = max((time for time, _ in self._passed_on.get(value, ())), default=-1)
        if allocator == STACK:
            end, fate = self._end_of_scope(value), SCOPED
        elif certain:
            # Later uses of a name that only may be this buffer are of another one, or a fault.
            end, fate = min(certain), FREED
            needed = max([min(needed, end), *uses[-1:]])
        elif moved := [time for op, time in zip(own_frees, frees) if self._reallocates(op, value)]:
            end, fate = min(moved), FREED
        elif self._takers(value):
            end = max([passed, *frees, *uses[-1:]])
            fate = FREED if end in frees else HANDED_OVER
            if any(taker in self._last_use for taker in self._takers(value)):
                needed = max(needed, passed)  # that use may stand above, in the next iteration
        elif returned >= max(last_free, 0):
            end, fate = returned, RETURNED
        elif last_free >= start:
            end, fate, frees = last_free, FREED, [*frees, last_free]
        elif allocator == RECEIVED:
            end, fate = max([start, *uses[-1:]]), HANDED_OVER if passed >= 0 else NEVER_FREED
        else:
            end, fate = self.finish, FREED if last_free >= 0 else NEVER_FREED
        needed = needed if certain else min(needed, end)
        note = EACH_ITERATION if fate == NEVER_FREED and value.op in self._loop_around else ""
        size, end = self._size(value), max(start, end)
        return Lifetime(value, allocator, size, start, needed, end, fate, sorted({*frees}), uses, note=note)

    def _takers(self, value: Value) -> list[Value]:
        """The values to which the buffer may be handed over, and under which it is then freed or returned."""
        if self._is_surely_freed(value):
            return []
        takers = (taker for _, taker in self._passed_on.get(value, ()))
        return [taker for taker in takers if taker in self._last_free or taker in self._last_return]

    def _start(self, value: Value) -> int:
        return self.last[value.op] if value.op else min(self._block_starts.get(value.block, 0), self.finish)

    def _surely_frees(self, op: Op, value: Value) -> bool:
        return op.block is value.block and (op, value) in self._sure_frees

    def _reallocates(self, op: Op, value: Value) -> bool:
        """Whether the buffer goes on as the op's result, moved or not."""
        return op.block is value.block and self.effects(op).role is Role.REALLOC

    def _is_surely_freed(self, value: Value) -> bool:
        return any(self._surely_frees(op, value) for op in self._frees.get(value, ()))

    def _end_of_scope(self, value: Value) -> int:
        holder = value.block.region.op
        flows = ((outer, self.effects(outer).contract.regions) for outer in (holder, *holder.ancestors()))
        scope = next((outer for outer, flow in flows if flow and flow.scopes_stack), None)
        return self.last.get(scope, self.finish) if scope else self.finish

    def _slot(self, view: Value) -> Lifetime | None:
        op, arena, size = view.op, self.origins.root(view), static_bytes(view, self.contracts)
        if not (
            op and op in self.first and size and self.effects(op).views and self.origins.is_allocation(arena)
        ):
            return None
        offset = constant_of(op.operands[1], self.contracts) if len(op.operands) > 1 else None
        if offset is None:
            return None
        start = self.first[op]
        needed = max(start, self._last_use.get(view, 0))
        allocator = self.flow.entries[arena][0].kind
        return Lifetime(view, allocator, size, start, needed, needed, f"a slot of {arena!r}", offset=offset)


def _leaked(callee: Lifetimes) -> int:
    own = sum(lane.size or 0 for lane in callee.on_heap if lane.fate == NEVER_FREED)
    return own + sum(call.leaked for call in callee.calls)
