"""The checked heap: it makes, touches and frees allocations, and records what goes wrong."""

from __future__ import annotations

import heapq
import mmap
from collections.abc import Iterable, Sequence
from typing import Any

from memlab.display import counted
from memlab.errors import Source
from memlab.interpreter.core.schedule import Schedule
from memlab.interpreter.core.stack import STACK_LIMIT, overflow
from memlab.interpreter.records import faults
from memlab.interpreter.records.faults import Decision, Fault
from memlab.interpreter.records.result import UNMANAGED, HeapEvent
from memlab.interpreter.records.unset import SET, Origin
from memlab.interpreter.records.values import (
    BORROWED,
    TENSOR,
    Allocation,
    Buffer,
    Stop,
    Unchecked,
    chain_of,
    stop_for_owner,
)
from memlab.interpreter.records.work import Use
from memlab.ir import Op, Value
from memlab.semantics import GLOBAL, HEAP, MANUAL, STACK, Contracts
from memlab.semantics.dialects.llvm import LIFETIME_END
from memlab.semantics.flow import enclosing_function

_DETAILED_EVENTS = 100_000
_DECISIONS_KEPT = 32
# AddressSanitizer fills the start of each new block, and programs that print uninitialised memory show it.
_MALLOC_FILL = b"\xbe" * 4096
_FIRST_ADDRESS, _ADDRESS_ALIGNMENT = 0x7000_0000_0000, 4096
_RECORD_BYTES = 800  # what remembering one allocation costs
_PAGED_FROM = 1 << 20
_NOT_FREEABLE = {
    STACK: "is on the stack",
    GLOBAL: "is a global",
    BORROWED: "is an argument that the caller only lends",
}


def zeros(size: int) -> mmap.mmap | bytearray:
    """Many of them take memory only where they are used."""
    if size < _PAGED_FROM:
        return bytearray(size)
    try:
        return mmap.mmap(-1, size)
    except (OSError, OverflowError):
        raise MemoryError from None


class Heap:
    """`step` is the run's clock, `calls` its stack as (call, rest, depth), `path` its latest decisions."""

    def __init__(
        self, source: Source, contracts: Contracts, max_bytes: int, keep_going: bool, check_bounds: bool
    ) -> None:
        self.source = source
        self.contracts = contracts
        self.max_bytes = max_bytes
        self.keep_going = keep_going
        self.check_bounds = check_bounds
        self.undercounted: set[Op] = set()  # the loops whose allocations are missing for skipped trips
        self.step = 0
        self.calls: Any = None
        self.path: dict[Op, tuple[int, str, int]] = {}
        # Generated code is quicker to overwrite a list of step and number, which it has for each decision.
        self.hot_path: list[tuple[Op, str, list[int]]] = []
        self.allocations: list[Allocation] = []
        self.faults: dict[tuple[Any, ...], Fault] = {}
        self.count = self.live_bytes = self.generated_bytes = self.peak_bytes = self.peak_step = 0
        self.stack_bytes = self.peak_stack_bytes = 0
        self.uninitialized: int | None = None
        self.is_full_run = False  # only such a run looks for unset memory and stack overflows
        self.origins: dict[Origin, int] = {}  # the mark of each place whose unset elements were read
        self.stack: list[Allocation] = []
        self.schedule: Schedule | None = None  # once an op has ordered work
        self._events: list[HeapEvent] = []
        self._latest_uses: dict[Allocation, tuple[Any, ...]] = {}
        self._in_use: list[Allocation] = []  # those that have a `late_use`
        self._held_bytes = 0
        self._next_address = _FIRST_ADDRESS
        self._recent: tuple[int, list[Op]] = (-1, [])

    def allocate(
        self, op: Op, value: Value, allocator: str, size: int, sizes: Sequence[int], strides: Sequence[int]
    ) -> Buffer:
        self._hold(_RECORD_BYTES, op)
        allocation = Allocation(len(self.allocations), op, value, allocator, size, self.step)
        allocation.stack = self.calls
        allocation.address = self._next_address
        self._next_address += (size // _ADDRESS_ALIGNMENT + 2) * _ADDRESS_ALIGNMENT
        self.allocations.append(allocation)
        if allocator == STACK:
            self.stack.append(allocation)
            self.stack_bytes += size
        elif allocator not in UNMANAGED:
            self.count += 1
            self._account(allocation, size)
        self._log("allocate", allocation, op, value)
        name = (value, op, allocator if allocator in (GLOBAL, BORROWED) else "allocate", None, 1)
        allocation.last_name = name
        if self.stack_bytes > self.peak_stack_bytes:
            self._note_stack_peak()
        return Buffer(allocation, 0, 0, sizes, strides, name)

    def _note_stack_peak(self) -> None:
        """The run carries on after an overflow, to show how much stack it would need."""
        if self.is_full_run and self.peak_stack_bytes <= STACK_LIMIT < self.stack_bytes:
            largest, message = overflow(self.stack, self._latest_path())
            fault = self.record(faults.STACK_OVERFLOW, message, largest.op, calls=largest.stack)
            fault.value, fault.allocation, fault.allocation_op = largest.value, largest, largest.op
        self.peak_stack_bytes = self.stack_bytes

    def data(self, allocation: Allocation) -> Any:
        """The bytes of an allocation, which exist only once something needs them."""
        if allocation.data is None:
            size = allocation.bytes
            self._hold(size, allocation.op)
            allocation.data = zeros(size)
            if allocation.fill:
                allocation.fill()
            elif self.uninitialized is not None and allocation.allocator != GLOBAL:
                allocation.data[:] = bytes([self.uninitialized]) * size
            elif allocation.allocator not in UNMANAGED:
                allocation.data[: min(size, len(_MALLOC_FILL))] = _MALLOC_FILL[:size]
        return allocation.data

    def touch(self, op: Op, value: Value, buffer: Buffer, kind: str) -> None:
        """Record that an op reads or writes a buffer."""
        allocation = buffer.allocation
        if allocation.allocator is TENSOR:
            return
        if allocation.ended is not None:
            when = "its stack scope has ended" if allocation.allocator == STACK else "it was freed"
            is_marked = allocation.free_op and allocation.free_op.name == LIFETIME_END
            when = "outside the lifetime that its markers give it" if is_marked else f"after {when}"
            self.report(faults.USE_AFTER_FREE, f"{op.name} {kind}s {value!r} {when}", op, buffer)
        is_logged = len(self._events) < _DETAILED_EVENTS or allocation.last_use is None
        allocation.last_use = self.step
        if is_logged:
            self._log(kind, allocation, op, value)
        else:
            if allocation.late_use is None:
                self._in_use.append(allocation)
            allocation.late_use = (kind, op, value)
            if self.schedule or allocation.ended is not None:
                self.settle_uses()
        if self.schedule:
            self.schedule.note_use(op, value, buffer, kind)

    def settle_uses(self) -> None:
        """Turn each `late_use` into an event. Call it before the live bytes or the rules for a use change."""
        live = (self.live_bytes, self.generated_bytes)
        for allocation in self._in_use:
            assert allocation.late_use
            (kind, op, value), allocation.late_use = allocation.late_use, None
            self._latest_uses[allocation] = (allocation.last_use, kind, allocation, op, value, *live)
        self._in_use.clear()

    def log_late_use(self, use: Use) -> None:
        """Record a pending use that takes place now."""
        self._log("read" if use.kind == "read" else "write", use.buffer.allocation, use.op, use.value)

    def note_view(self, op: Op, value: Value, buffer: Buffer) -> None:
        if len(self._events) < _DETAILED_EVENTS:
            self._log("view", buffer.allocation, op, value)

    def free(self, op: Op, value: Value, buffer: Buffer, allocator: str) -> None:
        allocation = buffer.allocation
        agreed = allocation.allocator == BORROWED and op.attr(MANUAL) is not None
        if allocation.allocator != STACK and allocation.ended is not None:
            self.report(faults.DOUBLE_FREE, f"{value!r} is freed a second time", op, buffer)
        elif allocation.owner_is_unknown and not agreed:
            raise stop_for_owner(value, op)
        elif allocation.allocator in _NOT_FREEABLE and not agreed:
            problem = f"{value!r} is freed, but it {_NOT_FREEABLE[allocation.allocator]}"
            self.report(faults.INVALID_FREE, problem, op, buffer)
        else:
            if allocation.allocator != allocator and not agreed:
                problem = f"{value!r} is {allocation.allocator} memory, but is freed as {allocator} memory"
                self.report(faults.INVALID_FREE, problem, op, buffer)
            allocation.free_name = buffer.name
            self._end(allocation, op, value)

    def close_scope(self, depth: int, op: Op) -> None:
        """End the stack buffers made since `stack` had this length, and give their bytes back."""
        self.end_iteration(depth, op)
        self.stack_bytes -= sum(allocation.bytes for allocation in self.stack[depth:])
        del self.stack[depth:]

    def end_iteration(self, depth: int, op: Op) -> None:
        """End those buffers but keep their bytes, since a lowered loop does not restore the stack."""
        for allocation in self.stack[depth:]:
            self.end_lifetime(allocation, op)

    def end_lifetime(self, allocation: Allocation, op: Op) -> None:
        if allocation.ended is None:
            self._end(allocation, op, allocation.value)

    def restart(self, allocation: Allocation) -> None:
        """Bring a stack buffer to life at its old address, with none of its old contents."""
        if allocation.data is not None:
            self.release(allocation.bytes)
        allocation.ended = allocation.free_op = None
        allocation.data = allocation.unset = allocation.objects = allocation.unknown = None

    def _end(self, allocation: Allocation, op: Op, value: Value) -> None:
        if allocation.late_use:
            self.settle_uses()
        allocation.ended, allocation.free_op = self.step, op
        if allocation.data is not None and not self.keep_going and allocation.allocator != BORROWED:
            self.release(allocation.bytes)
            allocation.data = allocation.unset = None
        if allocation.allocator not in UNMANAGED:
            self._account(allocation, -allocation.bytes)
        self._log("free", allocation, op, value)
        if self.schedule:
            self.schedule.note_end(allocation, op)

    def _account(self, allocation: Allocation, change: int) -> None:
        if self._in_use:
            self.settle_uses()
        self.live_bytes += change
        if allocation.op.generated:
            self.generated_bytes += change
        if self.live_bytes > self.peak_bytes:
            self.peak_bytes, self.peak_step = self.live_bytes, self.step

    def _hold(self, size: int, op: Op) -> None:
        self._held_bytes += size
        if self._held_bytes > self.max_bytes:
            raise Stop(f"it needs more than the memory budget of {counted(self.max_bytes, 'byte')}", op)

    def release(self, size: int) -> None:
        self._held_bytes -= size

    def _log(self, kind: str, allocation: Allocation, op: Op, value: Value) -> None:
        self._events.append(
            HeapEvent(self.step, kind, allocation, op, value, self.live_bytes, self.generated_bytes)
        )

    def events(self) -> list[HeapEvent]:
        self.settle_uses()
        late = [HeapEvent(*event) for event in self._latest_uses.values()]
        return sorted(late + self._events, key=lambda event: event.step) if late else self._events

    def check_reach(self, op: Op, value: Value, buffer: Buffer, low: int, high: int, width: int) -> None:
        """Elements `low` to `high`, counted from the aligned pointer, must lie within the allocation."""
        start, end = buffer.shift + low * width, buffer.shift + (high + 1) * width
        if buffer.allocation.grows and end > buffer.allocation.bytes:
            self._grow(buffer.allocation, end)
        if start < 0 or end > buffer.allocation.bytes:
            size = counted(buffer.allocation.bytes, "byte")
            reached = f"bytes {start:,} to {end - 1:,} through {value!r}"
            problem = f"{op.name} reaches {reached}, but the allocation has {size}"
            self.out_of_bounds(problem, op, buffer)

    def _grow(self, allocation: Allocation, size: int) -> None:
        if allocation.data is not None:
            size = max(size, 2 * allocation.bytes)
            self._hold(size - allocation.bytes, allocation.op)
            allocation.data = bytearray(allocation.data).ljust(size, b"\0")
        if allocation.unset:
            allocation.unset.marks += bytes([SET]) * (size - allocation.bytes)
        if allocation.allocator not in UNMANAGED and allocation.ended is None:
            self._account(allocation, size - allocation.bytes)
        allocation.bytes = size

    def out_of_bounds(self, problem: str, op: Op, buffer: Buffer) -> None:
        if not self.check_bounds:
            raise Unchecked
        self.record(faults.OUT_OF_BOUNDS, problem, op, buffer)
        raise Stop

    def report(self, kind: str, message: str, op: Op, buffer: Buffer | None = None) -> None:
        """Record a fault that ends the run, unless it was asked to keep going."""
        self.record(kind, message, op, buffer)
        if not self.keep_going:
            raise Stop

    def record(
        self, kind: str, message: str, op: Op, buffer: Buffer | None = None, calls: Any = ...
    ) -> Fault:
        key = (kind, op, buffer and buffer.allocation.value)
        if key in self.faults:
            self.faults[key].count += 1
            return self.faults[key]
        function = enclosing_function(op, self.contracts).symbol or ""
        fault = self.faults[key] = Fault(kind, message, op, function, self.source)
        fault.step = self.step
        stack, calls = [], self.calls if calls is ... else calls
        while calls:
            stack.append(calls[0])
            calls = calls[1]
        fault.call_stack = stack[::-1]
        if buffer:
            allocation = buffer.allocation
            fault.allocation = None if allocation.allocator is TENSOR else allocation
            fault.value, fault.allocation_op, fault.free_op = (
                buffer.name[0],
                allocation.op,
                allocation.free_op,
            )
            fault.chain, fault.free_chain = chain_of(buffer.name), chain_of(allocation.free_name)
        fault.path = self._decisions([op, *stack[:_DECISIONS_KEPT]])
        return fault

    def _latest_path(self) -> dict[Op, tuple[int, str, int]]:
        for op, kind, (step, number) in self.hot_path:
            if step > self.path.get(op, (0,))[0]:
                self.path[op] = (step, kind, number)
        return self.path

    def _decisions(self, story: list[Op]) -> list[Decision]:
        path = self._latest_path()
        if self._recent[0] != self.step:
            self._recent = (self.step, heapq.nlargest(_DECISIONS_KEPT, path, key=path.__getitem__))
        around = [outer for op in story for outer in op.ancestors() if outer in path]
        chosen = sorted(dict.fromkeys(around + self._recent[1]), key=path.__getitem__)
        return [Decision(op, *path[op][1:]) for op in chosen]

    def report_leaks(self, roots: Iterable[Allocation], exit_op: Op) -> None:
        """Whatever is still allocated, and cannot be reached from a root or a global, has leaked."""
        pending = [*roots, *(a for a in self.allocations if a.allocator in (GLOBAL, BORROWED))]
        reachable = set(pending)
        while pending:
            holder = pending.pop()
            for held in (holder.objects or {}).values() if holder.ended is None else ():
                if type(held) is Buffer and held.allocation not in reachable:
                    reachable.add(held.allocation)
                    pending.append(held.allocation)
        by_site: dict[Value, list[Allocation]] = {}
        for a in self.allocations:
            if a.ended is None and a.allocator not in UNMANAGED and a not in reachable:
                by_site.setdefault(a.value, []).append(a)
        for value, lost in by_site.items():
            first, total = lost[0], counted(sum(a.bytes for a in lost), "byte")
            total = "an unknown amount" if first.grows and not first.bytes else total
            amount = total if len(lost) == 1 else f"{len(lost):,} allocations, {total}"
            if any(first.op in loop.walk() for loop in self.undercounted):
                amount = f"at least {amount}"
            source = "" if first.allocator == HEAP else f" of {first.allocator} memory"
            assert first.last_name
            lastly = Buffer(first, 0, 0, (), (), first.last_name)
            fault = self.record(
                faults.LEAK, f"{value!r} is never freed ({amount}{source})", first.op, lastly, first.stack
            )
            fault.value, fault.count, fault.exit_op = value, len(lost), exit_op
