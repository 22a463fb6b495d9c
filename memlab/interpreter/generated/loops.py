"""Writes the trips of counted loops and of `scf.while`, and such loops as a whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from memlab.interpreter import dispatch
from memlab.interpreter.core import nontermination
from memlab.interpreter.generated.branches import BlockWriter, Receiver
from memlab.interpreter.generated.expressions import call_of, lifted
from memlab.interpreter.generated.frame import Frame, boxer, inputs_of, is_plain, unboxed
from memlab.interpreter.generated.source import listed
from memlab.interpreter.ops import loops
from memlab.interpreter.ops.steering import bound_of
from memlab.interpreter.records.values import Env
from memlab.ir import Op, Value
from memlab.semantics.definition import Loop

_WORK = "s + machine.extra_work"


def is_simple(op: Op, loop: Loop) -> bool:
    """Whether a loop counts in plain integers, and has no tensors that its trips share."""
    arguments = op.regions[0].blocks[0].args
    counts_plainly = all(is_plain(v.type) and v.type.integer_bits > 1 for v in arguments[: len(loop.axes)])
    has_shared = loop.is_parallel and len(arguments) > len(loop.axes)
    return bool(loop.axes) and counts_plainly and not loop.is_unsigned and not has_shared


def carriers(frame: Frame, values: Sequence[Value]) -> list[str]:
    """Locals for the op that ended the last trip of a loop, and for the values that it passed on."""
    return [frame.fresh() for _ in range(1 + len(values))]


def _carry(frame: Frame, carried: Sequence[str]) -> Receiver:
    return lambda end, values: frame.assign(carried, [end, *values])


def write_trip(writer: BlockWriter, op: Op, loop: Loop, number: str, carried: Sequence[str]) -> None:
    """One trip of a counted loop, whose induction variables are assigned."""
    frame, arguments, axes = writer.frame, op.regions[0].blocks[0].args, len(loop.axes)
    frame.define(arguments[:axes])
    frame.decide(op, "iteration", number)
    frame.bind(arguments[axes:], carried[1:], carried[0], "yield")
    effects = map(frame.machine.contracts.effects, op.walk()[1:])
    depth = frame.fresh() if any(each.fresh or not each.declared for each in effects) else None
    frame.add(*[f"{depth} = len(heap.stack)"] * bool(depth))
    receive = partial(_reduce, writer, op, loop, carried) if loop.is_parallel else _carry(frame, carried)
    writer.region(op.regions[0], receive)
    if depth:
        with frame.under(f"if len(heap.stack) > {depth}"):
            frame.add("heap.step = s", f"heap.end_iteration({depth}, {carried[0]})")


def _reduce(
    writer: BlockWriter, op: Op, loop: Loop, totals: Sequence[str], end: str, parts: Sequence[str]
) -> None:
    frame = writer.frame

    def combiner(kind: str, result: Value) -> Callable[[Any, Any], Any]:
        box = boxer(result.type)
        return lambda total, part: box(loops.reduced(kind, result.type, unboxed(total), unboxed(part)))

    frame.add(f"{totals[0]} = {end}")
    for position, (result, total, part) in enumerate(zip(op.results, totals[1:], parts)):
        if loop.reductions:
            frame.add(
                f"{total} = {frame.refer(combiner(loop.reductions[position], result))}({total}, {part})"
            )
        else:
            region = op.regions[0].blocks[0].ops[-1].regions[position]
            frame.bind(region.blocks[0].args, [total, part], frame.refer(op), "yield")
            writer.region(region, _carry(frame, [frame.fresh(), total]))


def write_loop(writer: BlockWriter, op: Op, loop: Loop, position: int) -> bool:
    """Whether it could. One with too many trips, or that a run for lifetimes shortens, is its closure's."""
    frame, machine = writer.frame, writer.frame.machine
    if not is_simple(op, loop) or not machine.computes(op):
        return False
    carried, spans = carriers(frame, op.results), [frame.fresh() for _ in loop.axes]
    row, total, number, started = (frame.fresh() for _ in range(4))
    identities = [frame.refer(loops.identity(kind, v.type)) for kind, v in zip(loop.reductions, op.results)]
    frame.catch_up()
    with frame.attempt(op, position):
        _assign_spans(frame, op, loop, spans)
        frame.add(f"{row} = {' * '.join(f'len({span})' for span in spans[1:]) or 1}")
        frame.add(f"{total} = len({spans[0]}) * {row}")
        frame.require(f"{row} and {total} <= machine.max_steps")
    with frame.under("else"):
        frame.assign(
            [started, *carried], [_WORK, frame.refer(op), *(identities or frame.texts(loop.initial))]
        )
        variables = ", ".join(map(frame.local, op.regions[0].blocks[0].args[: len(spans)]))
        points = f"{frame.refer(loops.points_of)}([{listed(spans)}])" if spans[1:] else spans[0]
        with frame.under(f"for {number}, ({variables}) in enumerate({points})"):
            if not machine.lifetimes_only:
                with frame.under(f"if {number} == {row}"):
                    _batch(frame, op, spans, f"({_WORK} - {started}) * ({total} // {row} - 1)", carried)
            write_trip(writer, op, loop, number, carried)
        frame.decide(op, "trips", total)
        frame.bind(op.results, carried[1:], carried[0], "yield")
    return True


def _assign_spans(frame: Frame, op: Op, loop: Loop, spans: Sequence[str]) -> None:
    def pick(function: Callable[..., Any]) -> Callable[[list[Any]], Any]:
        return lambda bounds: call_of(frame, function, *bounds) if bounds[1:] else bounds[0]

    env = frame.operands(op)
    frame.examine(env[value] for value in op.operands[: len(op.operands) - len(loop.initial)])
    for span, axis in zip(spans, loop.axes):
        low, high, step = (lifted(bound_of(bound, pick(f), env)) for bound, f in zip(axis, (max, min, max)))
        frame.require(f"{step} > 0")
        frame.add(f"{span} = range({low}, {high}, {step})")


def _batch(frame: Frame, op: Op, spans: Sequence[str], steps_ahead: str, carried: Sequence[str]) -> None:
    """After the first row of trips, the rest may run on arrays."""
    machine, boxers = frame.machine, [boxer(result.type) for result in op.results]

    def batch(env: Env, given: tuple[Any, ...]) -> list[Any] | None:
        rest, steps, *values = given
        found = loops.run_on_arrays(machine, op, env, rest, list(map(unboxed, values)), steps)
        return found and [box(value) for box, value in zip(boxers, found)]

    least = f"{loops.WORTH_A_SURVEY} << machine.failed_batches.get({frame.refer(op)}, 0)"
    with frame.under(f"if {steps_ahead} >= {least}"):
        rest = f"[{spans[0]}[1:], {listed(spans[1:])}]"
        found = frame.hand_over(batch, inputs_of(op), [], rest, steps_ahead, *carried[1:])
        with frame.under(f"if {found} is not None"):
            frame.add(f"[{listed(carried[1:])}] = {found}", "break")


def trips_while(
    writer: BlockWriter, op: Op, trips: str, carried: Sequence[str], finish: Callable[..., None]
) -> None:
    """Write trips that stop one short of the machine's next watch. An `else` may follow, for then."""
    frame, (before, after) = writer.frame, op.regions
    period, stop, again = nontermination.WATCH_EVERY, frame.fresh(), frame.fresh()
    passed, end = carriers(writer.frame, op.results), before.blocks[0].ops[-1]
    frame.add(f"{stop} = {trips} - {trips} % {period} + {period - 1}")
    with frame.under(f"while {trips} < {stop}"):
        frame.decide(op, "iteration", trips)
        frame.bind(before.blocks[0].args, carried[1:], carried[0], "yield")
        writer.region(before, _carry(frame, passed))
        (condition,) = frame.texts(end.operands[:1])
        with frame.under("try"):
            frame.add(f"{again} = 1 if {condition} else 0")
        with frame.under("except UNUSUAL"):
            if dispatch.sole_builder(writer.frame.machine, end):
                frame.run_closure(end, len(end.block.ops) - 1)
            frame.add(f"{again} = {frame.refer(loops.holds)}({frame.refer(end)}, {condition}.value)")
        with frame.under(f"if not {again}"):
            finish(passed)
        frame.bind(after.blocks[0].args, passed[1:], passed[0], "yield")
        writer.region(after, _carry(frame, carried))
        frame.add(f"{trips} += 1")


def write_while(writer: BlockWriter, op: Op) -> bool:
    frame, machine = writer.frame, writer.frame.machine
    trips, carried = frame.fresh(), carriers(frame, op.operands)

    def finish(passed: Sequence[str]) -> None:
        frame.decide(op, "trips", trips)
        frame.bind(op.results, passed[1:], passed[0], "yield")
        frame.add("break")

    def go_on(env: Env, given: tuple[Any, ...]) -> None:
        loops.finish_while(machine, op, env, given[0], given[1], list(map(unboxed, given[2:])))

    frame.catch_up()
    frame.assign([trips, *carried], ["0", frame.refer(op), *frame.texts(op.operands)])
    trips_while(writer, op, trips, carried, finish)
    with frame.under("else"):
        frame.hand_over(go_on, inputs_of(op), op.results, trips, *carried)
    return True
