"""The peak of one deallocated program, and the buffers that make it up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from memlab.analysis import Analysis
from memlab.analysis.lanes import Call, Lifetimes
from memlab.analysis.lifetimes import lifetimes
from memlab.analysis.peaks import DYNAMIC, EXACT, PARALLEL, TENSORS, UNSEEN, Peak
from memlab.errors import InputError
from memlab.interpreter.records.result import UNMANAGED
from memlab.ir import Op, Value
from memlab.trace import Stage

if TYPE_CHECKING:
    from memlab.interpreter import RunResult

_STEPS_OF_AN_UNASKED_RUN = 1_000_000
_LEFT_OUT_OF_RUNS = (TENSORS, UNSEEN, PARALLEL)


class Held(NamedTuple):
    """A buffer that is alive at the peak. `is_needed` is false once its last use is over."""

    value: Value
    bytes: int | None
    is_needed: bool
    calls: tuple[Op, ...] = ()  # the calls that lead to its function, outermost first, if they are known


class Measurement(NamedTuple):
    """`op` is where the peak is reached. `sizes` has what a run found for each allocating op, by its id."""

    peak: Peak
    held: list[Held]
    op: Op | None
    from_run: bool
    sizes: dict[int, int]
    unsized: Sequence[
        Value
    ] = ()  # the buffers that the figure leaves out, since only a run can tell their size


def measure(stage: Stage, entry: Op, args: Sequence[Any]) -> Measurement:
    """By a run if there are arguments, or if none are needed and only a run is exact. Else statically.

    `entry` may be of another stage. It is found by its id, since the parts of a file may repeat a name.
    """
    program = stage.program
    same = (function for function in program.functions if function.id == entry.id)
    function = next(same, None) or program.function(entry.symbol or "")
    found = lifetimes(program.analysis, function)
    if args:
        run = program.run(function, *args, lifetimes_only=True)
        if not _finished(run):
            raise InputError(f"the run on these arguments does not finish, so it has no peak\n{run.report()}")
        return measure_run(run, found)
    if found.peak.kind != EXACT and not function.regions[0].blocks[0].args:
        run = program.run(function, lifetimes_only=True, max_steps=_STEPS_OF_AN_UNASKED_RUN)
        if _finished(run) and not run.assumptions:
            return measure_run(run, found)
    return measure_statically(program.analysis, function)


def _finished(run: RunResult) -> bool:
    """Passes that do not deallocate leave faults that show only at the end, and do not change the peak."""
    return not run.reason and all(fault.kind in ("leak", "abi-violation") for fault in run.faults)


def measure_statically(analysis: Analysis, function: Op) -> Measurement:
    found, under_way = lifetimes(analysis, function), _under_way(analysis, function)
    held = sorted((each for part in under_way for each in _held_in(*part)), key=lambda h: -(h.bytes or 0))
    innermost = under_way[-1][0]
    op = innermost.ops[innermost.peak_time] if held else None
    return Measurement(found.peak, held, op, False, {}, [x.value for x in found.on_heap if x.size is None])


def measure_run(run: RunResult, static: Lifetimes) -> Measurement:
    doubts = {share.doubt for share in static.shares or ()}
    doubt = next((doubt for doubt in _LEFT_OUT_OF_RUNS if doubt in doubts), "")
    resources = (a for a in run.buffers if a.value.type.is_resource and a.allocator not in UNMANAGED)
    unsized = list({a.value: None for a in resources if a.grows})
    doubt = DYNAMIC if unsized else doubt
    peak = Peak(run.peak_bytes, run.peak_bytes, None if doubt else run.peak_bytes, doubt)
    held = [
        Held(a.value, a.bytes, a.ended is None or max(a.last_use or 0, a.born) >= run.peak_step)
        for a in run.at_peak
    ]
    latest = max(run.at_peak, key=lambda a: a.born, default=None)
    sizes = {a.op.id: a.bytes for a in sorted(run.buffers, key=lambda a: a.bytes)}
    return Measurement(peak, held, latest.op if latest else None, True, sizes, unsized)


def _under_way(analysis: Analysis, entry: Op) -> list[tuple[Lifetimes, tuple[Op, ...]]]:
    """The lifetimes of each function that is running at the peak, with the calls that lead to it."""
    running: list[tuple[Lifetimes, tuple[Op, ...]]] = [(lifetimes(analysis, entry), ())]
    for found, calls in running:
        running += [(lifetimes(analysis, call.callee), (*calls, call.op)) for call in _running_calls(found)]
    return running


def _running_calls(found: Lifetimes) -> list[Call]:
    return [call for call, _ in found.calls_at_peak if call.time == found.peak_time]


def _held_in(found: Lifetimes, calls: tuple[Op, ...]) -> list[Held]:
    """The results of a call that is under way are left out: they are among its callee's buffers."""
    running = {call.op for call in _running_calls(found)}
    own = (lane for lane in found.at_peak if lane.value.op not in running)
    return [Held(lane.value, lane.size, lane.needed >= found.peak_time, calls) for lane in own]
