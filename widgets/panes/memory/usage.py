"""The memory of a function and its callees, put down to the lines of the program's own source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memlab.analysis.lanes import RECEIVED
from memlab.ir import Op, Value
from memlab.ir.locations import Frame
from memlab.memory.copies import Copy
from memlab.memory.measuring import Held, Measurement
from memlab.widgets.session.stage_model import StageModel

INPUT_FILE = ""  # stands for the MLIR itself, whose lines serve where a location has no place


class LineBuffer(NamedTuple):
    id: int
    name: str
    bytes: int | None
    at_peak: bool


@dataclass
class LineUsage:
    """`allocated` counts each op once, even in a loop. The `_in_calls` figures are of what the line calls."""

    allocated: int = 0
    held: int = 0
    allocated_in_calls: int = 0
    held_in_calls: int = 0
    function: str = ""  # of a line that calls
    scopes: dict[str, None] = field(default_factory=dict)
    buffers: dict[int, LineBuffer] = field(default_factory=dict)
    copies: list[Copy] = field(default_factory=list)

    @property
    def has_unknown_size(self) -> bool:
        return any(buffer.bytes is None for buffer in self.buffers.values())


class Usage:
    """`files` has the lines of each file that matter, by number. The file that holds most comes first."""

    def __init__(
        self, stage: StageModel, function: Op, measured: Measurement, copies: Sequence[Copy]
    ) -> None:
        self.function = function
        self.measured = measured
        self._files: dict[str, dict[int, LineUsage]] = {}
        reached = _reached_from(stage, function)
        for value, size in _allocations(stage, reached):
            self._add_allocation(value, measured.sizes.get(value.owner.id, size))
        for held in measured.held:
            self._add_held(held)
        names = {stage.function_names[each] for each in reached if each in stage.function_names}
        for copy in copies:
            if stage.function_around(copy.step.op) in names:
                self._line(frames_of(copy.step.op)[0]).copies.append(copy)
        self.files = dict(sorted(self._files.items(), key=_importance, reverse=True))

    def _line(self, frame: Frame) -> LineUsage:
        return self._files.setdefault(frame.file, {}).setdefault(frame.line, LineUsage())

    def _callers(self, frames: Sequence[Frame]) -> list[LineUsage]:
        """Each line once, however often it is on the stack, and not the one that the stack starts at."""
        _, *callers = {(frame.file, frame.line): frame for frame in frames}.values()
        for frame in callers:
            self._line(frame).function = frame.function
        return [self._line(frame) for frame in callers]

    def _add_allocation(self, value: Value, size: int | None) -> None:
        frames = frames_of(value)
        line = self._line(frames[0])
        line.allocated += size or 0
        line.scopes[value.source.scope] = None
        line.buffers[value.id] = LineBuffer(value.id, repr(value), size, False)
        for caller in self._callers(frames):
            caller.allocated_in_calls += size or 0

    def _add_held(self, held: Held) -> None:
        value, frames = held.value, stack_of(held)
        line = self._line(frames[0])
        line.held += held.bytes or 0
        line.buffers[value.id] = LineBuffer(value.id, repr(value), held.bytes, True)
        for caller in self._callers(frames):
            caller.held_in_calls += held.bytes or 0


def frames_of(node: Op | Value) -> Sequence[Frame]:
    return node.source.stack or [Frame(INPUT_FILE, node.line)]


def stack_of(held: Held) -> list[Frame]:
    """The buffer's own place, and then its callers', in the source and in the IR."""
    return [*frames_of(held.value), *(frame for call in reversed(held.calls) for frame in frames_of(call))]


def _importance(entry: tuple[str, dict[int, LineUsage]]) -> tuple[bool, int, int]:
    name, lines = entry
    return name != INPUT_FILE, sum(x.held for x in lines.values()), sum(x.allocated for x in lines.values())


def _reached_from(stage: StageModel, function: Op) -> list[Op]:
    reached, seen = [function], {function}
    for each in reached:
        callees = dict.fromkeys(
            call.callee for call in stage.lifetimes(each).calls if call.callee not in seen
        )
        reached += callees
        seen.update(callees)
    return reached


def _allocations(stage: StageModel, functions: Sequence[Op]) -> Iterator[tuple[Value, int | None]]:
    """The result of a call is left out, since the callee allocates it."""
    for found in map(stage.lifetimes, functions):
        calls = {call.op for call in found.calls}
        for lane in found.on_heap:
            if lane.allocator != RECEIVED and lane.value.op not in calls:
                yield lane.value, lane.size
