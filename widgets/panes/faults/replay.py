"""A fault's run made again and recorded, to scrub through. static/panes/replay.js describes the answer."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

from memlab.display import size_in_words
from memlab.errors import InputError
from memlab.interpreter import Fault, RunResult
from memlab.interpreter.records.faults import BAD_LAYOUT, OUT_OF_BOUNDS
from memlab.interpreter.records.result import Moment
from memlab.interpreter.records.values import BORROWED, Allocation, Buffer
from memlab.ir import I1
from memlab.program import Program
from memlab.semantics import GLOBAL, STACK
from memlab.widgets.draw.svg import shortened
from memlab.widgets.draw.wording import full_place
from memlab.widgets.panes.faults.life import life

_MOST_FRAMES = 1500


class Replay:
    """`fault` is the fault as it recurs in `run`, and `events` the life of its buffer."""

    def __init__(self, program: Program, fault: Fault) -> None:
        self.run, self.fault = _run_again(program, fault)
        self.events = life(self.fault, self.run, program.followed.contracts)

    @property
    def unrecorded(self) -> int:
        """How many ops ran before the first that the run remembers."""
        return self.run.moments[0].step - 1 if self.run.moments else 0

    def to_json(self) -> dict[str, Any]:
        """The last ops before the fault and, of the earlier ones, those that the picture shows."""
        fault = self.fault
        pictured = {event.step: Moment(event.step, event.op, 0, {}) for event in self.events if event.step}
        recorded = {
            moment.step: moment
            for moment in self.run.moments
            if moment.step in pictured or fault.step - _MOST_FRAMES < moment.step <= fault.step
        }
        moments = pictured | recorded
        steps = sorted(moments)
        frames = [_frame(moments[step]) for step in steps]
        last_op = self.events[-1].op
        if not steps or moments[steps[-1]].op is not last_op:
            frames.append(_frame(Moment(fault.step, last_op, 0, {})))
        frames[-1]["fault"] = f"{fault.kind}: {fault.message}"

        def is_seen(allocation: Allocation) -> bool:
            first = bisect_left(steps, allocation.born)
            return first < len(steps) and (allocation.ended is None or steps[first] <= allocation.ended)

        return {
            "frames": frames,
            "heap": [_buffer(a) for a in self.run.buffers if is_seen(a) or a is fault.allocation],
            "culprit": fault.allocation.number if fault.allocation else -1,
            "dropped": fault.step - len(steps),
        }


def _run_again(program: Program, fault: Fault) -> tuple[RunResult, Fault]:
    """First the quick way, which stops at the first fault and computes no data."""
    options = {
        "record": True,
        "check_bounds": fault.kind in (OUT_OF_BOUNDS, BAD_LAYOUT),
        "max_steps": 2 * fault.step + 10_000,
    }
    for is_quick, keep_going in ((True, False), (True, True), (False, True)):
        run = program.run(fault.witness, **options, lifetimes_only=is_quick, keep_going=keep_going)
        if again := next((each for each in run.faults if each.identity == fault.identity), None):
            return run, again
    raise InputError(f"the fault did not recur in the replay{run.reason and ': ' + run.reason}")


def shown(value: object, is_flag: bool) -> str:
    return str(bool(value)).lower() if is_flag and isinstance(value, int) else shortened(str(value), 80)


def _frame(moment: Moment) -> dict[str, Any]:
    values = moment.values.items()
    numbers = [f"{v!r} = {shown(held, v.type is I1)}" for v, held in values if isinstance(held, int | float)]
    names = [[v.id, repr(v), held.allocation.number] for v, held in values if isinstance(held, Buffer)]
    return {
        "step": moment.step,
        "op": moment.op.id,
        "place": full_place(moment.op),
        "text": shortened(repr(moment.op), 120),
        "facts": ", ".join([*(f"{name} → #{number}" for _, name, number in names), *numbers][:6]),
        "fault": "",
        "names": names,
    }


def _buffer(allocation: Allocation) -> dict[str, Any]:
    kind = {BORROWED: "the caller's", GLOBAL: "global"}.get(allocation.allocator, allocation.allocator)
    return {
        "number": allocation.number,
        "about": f"{kind}, {size_in_words(allocation.bytes)}, {full_place(allocation.op)}",
        "born": allocation.born,
        "ended": allocation.ended,
        "ending": "gone" if allocation.allocator == STACK else "freed",
    }
