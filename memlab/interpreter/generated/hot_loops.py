"""Makes the function that runs some trips of a hot loop, with all that is within it.

The machine calls it between two trips, and afterwards is as if it had run them with its closures.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.generated.branches import Branches
from memlab.interpreter.generated.control import Writer
from memlab.interpreter.generated.frame import Frame, boxer, unboxed
from memlab.interpreter.generated.loops import carriers, is_simple, trips_while, write_trip
from memlab.interpreter.generated.source import Unsuitable, listed
from memlab.ir import Block, Op, Value
from memlab.semantics.dialects import loop_of

_MOST_OPS = 3000
# Code that leaves more than a third of its steps to the closures is slower than they are alone.
_STEPS_PER_HANDOVER, _STEPS_TO_JUDGE = 3, 2000


def generate(machine: Machine, loop: Op | Block) -> Callable[..., Any] | None:
    """`loop` is an op, or a block that may be the header of a loop."""
    try:
        if isinstance(loop, Block):
            return _branches(machine, loop)
        return _counted(machine, loop) if loop_of(loop) else _while(machine, loop)
    except Unsuitable:
        return None


def _writer(machine: Machine, outermost: Sequence[Op]) -> Writer:
    ops = [op for outer in outermost for op in outer.walk()]
    if len(ops) > _MOST_OPS:
        raise Unsuitable
    return Writer(machine, ops)


def _counted(machine: Machine, op: Op) -> Callable[..., Any]:
    loop, arguments = loop_of(op), op.regions[0].blocks[0].args
    if loop is None or not is_simple(op, loop):
        raise Unsuitable
    writer, axes = _writer(machine, [op]), len(loop.axes)
    frame, carried = writer.frame, carriers(writer.frame, op.results)
    _take(frame, carried, op.results)
    with frame.under(f"for number, ({listed(map(frame.local, arguments[:axes]))}) in trips"):
        write_trip(writer, op, loop, "number", carried)
    _give(frame, op, _passed(frame, carried))
    return frame.finish("env, trips, end, values")


def _while(machine: Machine, op: Op) -> Callable[..., Any]:
    writer = _writer(machine, [op])
    frame, carried = writer.frame, carriers(writer.frame, op.operands)
    _take(frame, carried, op.operands)
    trips_while(
        writer,
        op,
        "trips",
        carried,
        lambda passed: _give(frame, op, f"False, trips, {_passed(frame, passed)}"),
    )
    _give(frame, op, f"True, trips, {_passed(frame, carried)}")
    return frame.finish("env, trips, end, values")


def _branches(machine: Machine, header: Block) -> Callable[..., Any]:
    region = header.region
    cycles = machine.cycles(region)
    if (cycle := cycles.by_header.get(header)) is None:
        raise Unsuitable
    writer = _writer(machine, [op for block in cycle.blocks for op in block.ops])
    frame, branches = writer.frame, Branches(writer, region, cycles, lambda *_: None)
    branches.write([cycle], header, "jumps")
    frame.spill()
    _give(
        frame, header, f"{frame.refer(region.blocks)}[max({branches.at}, ~{branches.at})], {branches.jumps}"
    )
    # A way out may lead to an outer loop's header, and so assign arguments that this loop has been reading.
    exits = {target for block in cycle.blocks for target in block.successors}.difference(cycle.blocks)
    return frame.finish("env, jumps", {value for block in (header, *exits) for value in block.args})


def _take(frame: Frame, carried: Sequence[str], values: Sequence[Value]) -> None:
    boxed = [f"{frame.refer(boxer(value.type))}(values[{i}])" for i, value in enumerate(values)]
    frame.assign(carried, ["end", *boxed])


def _passed(frame: Frame, carried: Sequence[str]) -> str:
    return f"{carried[0]}, [{listed(f'{frame.refer(unboxed)}({local})' for local in carried[1:])}]"


def _give(frame: Frame, loop: Op | Block, results: str) -> None:
    """Return to the machine, which drops the function if it has not paid."""
    machine, handovers, steps = frame.machine, frame.handovers, [0]

    def leave(started: int, step: int) -> None:
        machine.heap.step = step
        steps[0] += step - started
        if steps[0] > _STEPS_TO_JUDGE and handovers[0] * _STEPS_PER_HANDOVER > steps[0]:
            machine.generated[loop] = None

    frame.add(f"{frame.refer(leave)}(started, s)", f"return {results}")
