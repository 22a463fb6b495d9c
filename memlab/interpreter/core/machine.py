"""Runs blocks, regions and calls. Each op is turned into a closure the first time that its block runs."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.display import counted
from memlab.interpreter.core.backward_slice import Relevance
from memlab.interpreter.core.counted_branches import CountedLoop, counted_loops
from memlab.interpreter.core.cycles import Cycles
from memlab.interpreter.core.inputs import Outside
from memlab.interpreter.core.nontermination import WATCH_EVERY, Trip
from memlab.interpreter.numeric.layout import mismatch
from memlab.interpreter.records import faults
from memlab.interpreter.records.result import Moment
from memlab.interpreter.records.values import (
    CANNOT_COMPUTE,
    Allocation,
    Buffer,
    Env,
    Reconsider,
    Step,
    Stop,
    Unknown,
    stop_for,
    unknown_part,
)
from memlab.interpreter.records.work import Signal
from memlab.ir import Block, Module, Op, Region, Value
from memlab.semantics import Role
from memlab.semantics.execution import sizing_operands
from memlab.semantics.flow import forwarded, successor_operands

if TYPE_CHECKING:
    from memlab.interpreter.core.scratch_loops import ScratchLoops

MAX_CALL_DEPTH = 200_000
# Past this many steps, a full run tries loops on arrays, and a lifetimes-only run keeps just the first and
# last trip of a loop that cannot matter.
PATIENCE = 20_000
ARRAY_OP_STEPS = 10  # about what one call of NumPy costs
# A run that cannot finish goes on for this many steps, or this part of its budget, in case a fault shows.
_LAST_STEPS, _LAST_PART = 500_000, 40
HOT_TRIPS = 300  # about as long as it takes to generate a loop's code
_GENERATED_PER_STEP = 8  # this many steps of generated code take about as long as one closure


class Code(NamedTuple):
    steps: list[tuple[Op, Step]]
    end: Op  # the terminator; for a block without one, its last op
    extra_work: int
    passed: list[list[Value]]  # what goes to each successor, or the one list that leaves the region


class Machine:
    """The state of one run. `build` gives an op its closure, and `recover` takes over when one raises.

    A branch's closure leaves the number of its successor in the environment under `CHOSEN`.
    """

    CHOSEN: Any = "successor"
    slice: Callable[[], Relevance]
    track: Callable[[Machine, Op, Step], Step]  # makes a step follow unset values
    generate: Callable[[Machine, Op | Block], Callable[..., Any] | None]  # makes the code of a hot loop

    def __init__(
        self,
        module: Module,
        outside: Outside,
        build: Callable[[Machine, Op], Step],
        recover: Callable[[Machine, Op, Env, Exception], None],
        lifetimes_only: bool,
        externals: Mapping[str, Callable[..., Any]],
        max_steps: int,
    ) -> None:
        self.module = module
        self.outside, self.heap = outside, outside.heap
        self.contracts, self.symbols = outside.heap.contracts, outside.keys.symbols
        outside.computes = self.computes
        self.build = build
        self.recover = recover
        self.lifetimes_only = lifetimes_only
        self.skips_scratch_trips = False
        self.exact: Container[Op] = ()  # the ops that stop the run where their definition leaves a choice
        self.externals = externals
        self.max_steps = max_steps
        self.max_work = 0  # `max_steps` grows until the run has taken as long as this many closures do
        self.extra_work = 0
        self.closures_run = 0
        self.has_unset_values = False
        self.output: list[str] = []
        self.clock = itertools.count(1)  # its readings, so that two runs tell the same times
        self.running: list[Op] = []  # the functions under way
        self.assumptions: dict[str, None] = {}
        self.globals: dict[Op, Any] = {}
        self.moments: deque[Moment] | None = None
        self.lane_steps: dict[Op, Step | None] = {}
        self.failed_batches: dict[Op, int] = {}  # how often in a row a loop could not run on arrays
        self.code: dict[Block, Code] = {}
        self.generated: dict[Op | Block, Callable[..., Any] | None] = {}
        self.cycles = cache(Cycles)
        self._trips: dict[Op | Block, int] = {}
        self._loops: dict[Region, dict[Op, CountedLoop]] = {}
        self._escaping: Exception | None = None
        self._hopeless: tuple[str, Op] | None = None
        self.referred_to: dict[Allocation, None] = {}  # by an address, or by a handle
        self.queues: dict[Any, Signal] = {}  # the work on each stream and tag
        self.unfollowed: Stop | None = None  # why the run cannot end as "safe"
        self.unseen_free: Stop | None = None  # why what looks like a leak may be none
        self.tensor_storage: dict[tuple[int, Value], Buffer] = {}  # by the identity of a call's environment

    @cached_property
    def relevance(self) -> Relevance:
        """A full run needs this only if it meets a long loop."""
        return self.slice()

    def may_shorten(self, loop: Op) -> bool:
        """Whether the first and the last trip of a loop are enough."""
        return self.lifetimes_only and (
            not self.relevance.matters(loop) or (self.skips_scratch_trips and loop in self._scratch_loops)
        )

    @cached_property
    def _scratch_loops(self) -> ScratchLoops:
        from memlab.interpreter.core.scratch_loops import ScratchLoops

        return ScratchLoops(self.relevance, self.contracts)

    def call(self, function: Op, arguments: Sequence[Any], call: Op | None) -> tuple[Op, list[Any]]:
        """Run a function. Gives the op that returned and its values."""
        body, depth = function.regions[0], self.enter(function, call)
        env: Env = {}
        if call is None:
            env.update(zip(body.blocks[0].args, arguments))
        else:
            bind(env, body.blocks[0].args, arguments, call, "call")
        end, results = self.run_region(body, env)
        for value, result in zip(end.operands, results):
            if type(result) is Buffer:
                self.check_layout(end, value, result)
        self.leave(depth, end)
        return end, results

    def enter(self, function: Op, call: Op | None) -> int:
        """Start a call. Gives the depth of the stack, for `leave`."""
        heap = self.heap
        if call is not None:
            callers = heap.calls
            heap.calls = (call, callers, callers[2] + 1 if callers else 1)
            if heap.calls[2] > MAX_CALL_DEPTH:
                raise Stop(f"calls nest deeper than the limit of {MAX_CALL_DEPTH:,}", call)
        self.running.append(function)
        return len(heap.stack)

    def leave(self, depth: int, end: Op) -> None:
        heap = self.heap
        self.running.pop()
        if len(heap.stack) > depth:
            heap.close_scope(depth, end)
        heap.calls = heap.calls and heap.calls[1]

    def run_region(
        self, region: Region, env: Env, start: Block | None = None, jumps: int = 0
    ) -> tuple[Op, list[Any]]:
        """Run from the entry block, whose arguments are bound. Gives the op that left and its values.

        Generated code hands over a region that is under way, at `start` and after some `jumps`.
        """
        heap, block, trip = self.heap, start or region.blocks[0], None
        while True:
            steps, end, extra_work, passed = self.code.get(block) or self.compile(block)
            self.extra_work += extra_work
            if heap.step + self.extra_work > self.max_steps:
                self.check_budget(end)
            self.closures_run += len(steps)
            for op, step in steps:
                heap.step += 1
                try:
                    step(env)
                except CANNOT_COMPUTE as error:
                    self.handle(op, env, error)
            if not end.successors:
                return end, [env[value] for value in passed[0]]
            chosen = env[self.CHOSEN]
            if len(passed) > 1:
                heap.path[end] = (heap.step, "successor", chosen)
            block = end.successors[chosen]
            bind(env, block.args, [env[value] for value in passed[chosen]], end, "branch")
            if self.lifetimes_only and heap.step > PATIENCE and (loop := self.counted_loops(region).get(end)):
                loop.skip_to_last_trip(end, env)
                continue
            jumps += 1
            if not jumps % WATCH_EVERY:
                trip = Trip(block, env)
            elif trip and end.dialect not in ("cf", "llvm"):
                trip = None  # a witness decides where other branches go
            elif trip:
                trip.jump(block, passed[chosen], end.operands[: len(passed) > 1])
                if block is trip.start:
                    self.end_trip(trip, end, env)
                    trip = None
            elif heap.step > PATIENCE and (generated := self.hot_code(block)):
                block, jumps = generated(env, jumps)

    def handle(self, op: Op, env: Env, error: Exception) -> None:
        """Recover from an op's error, unless it comes from an op within that could not."""
        if error is self._escaping:
            raise error
        self._escaping = error
        self.recover(self, op, env, error)

    def hot_code(self, loop: Op | Block) -> Callable[..., Any] | None:
        """Count a trip of a loop, or a jump to a block. Gives its generated code once it is worth having."""
        if loop not in self.generated:
            self._trips[loop] = self._trips.get(loop, 0) + 1
            if self._trips[loop] < HOT_TRIPS:
                return None
            self.generated[loop] = self.generate(self, loop)
        return self.generated[loop]

    def counted_loops(self, region: Region) -> dict[Op, CountedLoop]:
        if region not in self._loops:
            self._loops[region] = counted_loops(self.cycles(region), self.contracts, self.relevance)
        return self._loops[region]

    def outline(self, block: Block) -> Code:
        """A block's code without its closures. Making those may allocate, so it waits until it runs."""
        end = block.ops[-1] if block.ops else block.region.op
        effects = self.contracts.effects(end)
        if end.successors:
            passed = successor_operands(end)
        else:
            leaves = block.ops and (effects.role in (Role.YIELD, Role.RETURN) or not effects.declared)
            passed = [forwarded(end, self.contracts) if leaves else []]
        on_arrays = (
            0 if self.lifetimes_only else sum(v.type.is_vector for op in block.ops for v in op.results)
        )
        return Code([], end, ARRAY_OP_STEPS * on_arrays, passed)

    def compile(self, block: Block) -> Code:
        steps = [(op, self.build(self, op)) for op in block.ops]
        if self.has_unset_values:
            steps = [(op, self.track(self, op, step)) for op, step in steps]
        if self.moments is not None:
            steps = [(op, self._recording(op, step, self.moments)) for op, step in steps]
        code = self.code[block] = self.outline(block)
        code.steps.extend(steps)
        return code

    def note_unset_value(self) -> None:
        """Steps look for unset values only from the first one on. Blocks that are under way change too."""
        if not self.has_unset_values:
            self.has_unset_values = True
            for code in self.code.values():
                code.steps[:] = [(op, self.track(self, op, step)) for op, step in code.steps]

    def _recording(self, op: Op, step: Step, moments: deque[Moment]) -> Step:
        heap = self.heap

        def recorded(env: Env) -> None:
            values = {value: env.get(value) for value in op.operands}
            started = heap.step
            moments.append(Moment(started, op, heap.calls[2] if heap.calls else 0, values))
            step(env)
            if heap.step == started:
                values.update((value, env[value]) for value in op.results)

        return recorded

    @property
    def work(self) -> int:
        """The steps so far, with ops on arrays counted by the time that they take."""
        return self.heap.step + self.extra_work

    def check_budget(self, op: Op) -> None:
        if self.work <= self.max_steps:
            return
        generated = max(self.heap.step - self.closures_run, 0)
        left = self.max_work - (self.work - generated + generated // _GENERATED_PER_STEP)
        if left >= 0 and not self._hopeless:
            self.max_steps = self.work + left
        else:
            steps = counted(self.max_steps, "step")
            if self._hopeless:
                raise Stop(f"{self._hopeless[0]}, so it was left after {steps}", self._hopeless[1])
            raise Stop(f"it used up the budget of {steps}", op)

    def end_trip(self, trip: Trip, op: Op, env: Env) -> None:
        if trip.repeats(env, self.contracts, self.externals):
            self.give_up_soon("this loop never ends", op)

    def give_up_soon(self, reason: str, op: Op) -> None:
        limit = self.work + max(_LAST_STEPS, self.max_steps // _LAST_PART)
        if self._hopeless is None and limit < self.max_steps:
            self.max_steps, self._hopeless = limit, (reason, op)

    def computes(self, node: Op | Value) -> bool:
        return not self.lifetimes_only or self.relevance.matters(node)

    def check_layout(self, op: Op, value: Value, buffer: Buffer) -> None:
        if self.heap.check_bounds and unknown_part(buffer) is None:
            problem = mismatch(value.type, buffer.sizes, buffer.strides, buffer.offset)
            self.bad_layout(op, value, buffer, problem)

    def bad_layout(self, op: Op, value: Value, buffer: Buffer, problem: str) -> None:
        if problem and self.heap.check_bounds:
            self.heap.report(faults.BAD_LAYOUT, f"{value!r} is no {value.type}: {problem}", op, buffer)

    def touch_operands(self, op: Op, env: Env) -> None:
        """Record the reads and writes that the op's contract lists."""
        effects = self.contracts.effects(op)
        for kind, positions in (("read", effects.reads), ("write", effects.writes)):
            for position in positions:
                value = op.operands[position]
                if env[value].allocation.ended is None or self._reaches_elements(op, value, env):
                    self.heap.touch(op, value, env[value], kind)

    def _reaches_elements(self, op: Op, value: Value, env: Env) -> bool:
        """Whether an op touches any element of a buffer. Sizes and masks that were left out must tell."""
        sizing = sizing_operands(op, self.contracts.effects(op), value)
        sizes = [size for operand in sizing for size in env[operand].sizes]
        if any(type(size) is int and size == 0 for size in sizes):
            return False
        unknown = next((size for size in sizes if type(size) is Unknown), None)
        if (unknown is not None or op.dialect == "vector") and not self.computes(op):
            raise Reconsider([op])
        if unknown is not None:
            raise stop_for(unknown, op)
        return True

    def leave_unknown(self, op: Op, env: Env, unknown: Unknown) -> None:
        """The op has not computed its results, nor what it writes."""
        for position in self.contracts.effects(op).writes:
            env[op.operands[position]].allocation.unknown = unknown
        for result in op.results:
            env[result] = unknown


def bind(env: Env, names: Sequence[Value], values: Sequence[Any], op: Op, how: str) -> None:
    for name, value in zip(names, values):
        env[name] = value.renamed(name, op, how) if type(value) is Buffer else value
