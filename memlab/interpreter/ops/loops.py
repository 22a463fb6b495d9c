"""Loops: their trips and their reductions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any

from memlab.interpreter.core.machine import PATIENCE, Machine, bind
from memlab.interpreter.core.nontermination import WATCH_EVERY, Trip
from memlab.interpreter.numeric.arithmetic import atomic_combiner
from memlab.interpreter.numeric.scalars import fitter
from memlab.interpreter.ops.access import combine_atomically
from memlab.interpreter.ops.steering import spans_of, trip_count
from memlab.interpreter.records.values import Env, Step, Unknown, stop_for
from memlab.ir import Op, Type
from memlab.semantics.definition import Loop
from memlab.semantics.dialects import DEFINITIONS, loop_of

WORTH_A_SURVEY = 1000
_TRIPS_TO_SETTLE = 30_000  # by then a loop has been shortened or put on arrays, if it ever will be
_GENERATED_TRIPS = _TRIPS_TO_SETTLE // 10  # each trip with a multiple of this number runs on closures
_IDENTITIES = (0, -1, 1, -math.inf, math.inf)


def _while(machine: Machine, op: Op) -> Step:
    return lambda env: finish_while(machine, op, env, 0, op, [env[operand] for operand in op.operands])


def finish_while(machine: Machine, op: Op, env: Env, trips: int, end: Op, values: list[Any]) -> None:
    """Run a loop to its end, after some trips of which the last passed on `values` with the op `end`."""
    heap, (before, after), trip = machine.heap, op.regions, None
    while True:
        if heap.step > PATIENCE and not trip and trips % WATCH_EVERY and (generated := machine.hot_code(op)):
            goes_on, trips, end, values = generated(env, trips, end, values)
            if not goes_on:
                break
        heap.path[op] = (heap.step, "iteration", trips)
        bind(env, before.blocks[0].args, values, end, "yield")
        if trip:
            condition = before.blocks[0].ops[-1]
            trip.jump(after.blocks[0], condition.operands[1:], condition.operands[:1])
            trip.jump(before.blocks[0], end.operands, ())
            machine.end_trip(trip, op, env)
        trip = Trip(before.blocks[0], env) if trips and not trips % WATCH_EVERY else None
        end, values = machine.run_region(before, env)
        if not holds(end, env[end.operands[0]]):
            break
        bind(env, after.blocks[0].args, values, end, "yield")
        end, values = machine.run_region(after, env)
        trips += 1
    heap.path[op] = (heap.step, "trips", trips)
    bind(env, op.results, values, end, "yield")


def holds(op: Op, condition: Any) -> bool:
    if type(condition) is Unknown:
        raise stop_for(condition, op)
    return bool(condition)


def points_of(spans: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """Unlike `product`, this holds no axis in memory."""
    if len(spans) == 1:
        return zip(spans[0])
    return ((first, *rest) for first in spans[0] for rest in points_of(spans[1:])) if spans else iter([()])


def _needed_trips(
    machine: Machine, op: Op, env: Env, spans: list[range]
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The number and the induction variables of each trip that has to run, if the loop only computes."""
    heap = machine.heap
    may_shorten = True
    for number, point in enumerate(points_of(spans)):
        if may_shorten and heap.step > PATIENCE:
            may_shorten = False
            if not machine.relevance.users_of_dead_buffers(op, env):
                if machine.relevance.matters(op):
                    heap.undercounted.add(op)
                corners = product(*[sorted({span[0], span[-1]}) for span in spans])
                for corner in (corner for corner in corners if corner >= point):
                    places = [span.index(index) for span, index in zip(spans, corner)]
                    later = [math.prod(map(trip_count, spans[axis + 1 :])) for axis in range(len(spans))]
                    yield sum(place * count for place, count in zip(places, later)), corner
                return
        yield number, point


def run_on_arrays(
    machine: Machine, op: Op, env: Env, spans: list[range], values: list[Any], steps_ahead: int
) -> list[Any] | None:
    """The results of running the remaining trips on arrays, if that is worthwhile and possible."""
    failures = machine.failed_batches.get(op, 0)
    if steps_ahead < WORTH_A_SURVEY << failures:
        return None
    from memlab.interpreter.ops.batched.nests import run_nest

    results = run_nest(machine, op, env, spans, values)
    machine.failed_batches[op] = 0 if results is not None else failures + 1
    return results


def _loop(machine: Machine, op: Op) -> Step:
    heap, region, loop = machine.heap, op.regions[0], loop_of(op)
    assert loop is not None
    arguments = region.blocks[0].args
    identities = [identity(kind, result.type) for kind, result in zip(loop.reductions, op.results)]
    shared = arguments[len(loop.axes) :] if loop.is_parallel else []  # the outputs of an scf.forall
    combine = _reducer(machine, op, loop) if loop.is_parallel and op.results and not shared else None
    wraps = fitter(arguments[0].type) if loop.is_unsigned else None

    def run_trip(
        env: Env, number: int, point: Sequence[int], end: Op, values: list[Any]
    ) -> tuple[Op, list[Any]]:
        heap.path[op] = (heap.step, "iteration", number)
        env.update(zip(arguments, map(wraps, point) if wraps else point))
        if values and not combine:
            bind(env, arguments[len(point) :], values, end, "yield")
        depth = len(heap.stack)
        end, yielded = machine.run_region(region, env)
        if shared:
            machine.run_region(end.regions[0], env)
            yielded = [env[output] for output in shared]
        values = combine(env, values, yielded) if combine else yielded
        if len(heap.stack) > depth:
            heap.end_iteration(depth, end)
        return end, values

    def step(env: Env) -> None:
        spans, end, expected = spans_of(op, loop, env), op, 0
        values = identities or [env[operand] for operand in loop.initial]
        total, started = math.prod(map(trip_count, spans)), machine.work
        row = math.prod(map(trip_count, spans[1:]))
        may_batch = not machine.lifetimes_only and machine.moments is None
        trips: Iterator[tuple[int, tuple[int, ...]]] = enumerate(points_of(spans) if total else ())
        if may_shorten := total > 2 and machine.may_shorten(op):
            trips = _needed_trips(machine, op, env, spans)
        for number, point in trips:
            if may_batch and number and not number % row and machine.work > PATIENCE:
                may_batch = False
                rest = [range(point[0], spans[0].stop, spans[0].step), *spans[1:]]
                steps_ahead = (machine.work - started) * (total - number) // number
                if (results := run_on_arrays(machine, op, env, rest, values, steps_ahead)) is not None:
                    values = results
                    break
            if number != expected:
                values = [Unknown(op)] * len(values)
            elif number == _TRIPS_TO_SETTLE and not may_batch and total > machine.max_steps:
                machine.give_up_soon(f"this loop has {total:,} trips, more than the budget has steps", op)
            expected = number + 1
            end, values = run_trip(env, number, point, end, values)
            if (
                heap.step > PATIENCE
                and not (may_batch or may_shorten)
                and (generated := machine.hot_code(op))
            ):
                count = min(-expected % _GENERATED_TRIPS, total - expected)
                end, values = generated(env, islice(trips, count), end, values)
                expected += count
        heap.path[op] = (heap.step, "trips", total)
        bind(env, op.results, values, end, "yield")

    return step


def identity(kind: str, type_: Type) -> Any:
    """The candidate that leaves all the other candidates as they are."""
    combine, fit = atomic_combiner(kind, type_), fitter(type_)
    top = 1 << ((type_.bits or 1) - 1)
    candidates = [fit(x) for x in (_IDENTITIES if type(fit(0)) is float else (0, -1, 1, top, top - 1))]
    return next(c for c in candidates if all(combine(c, other) == other for other in candidates))


def reduced(kind: str, type_: Type, total: Any, part: Any) -> Any:
    if type(total) is Unknown or type(part) is Unknown:
        return total if type(total) is Unknown else part
    return combine_atomically(kind, type_, total, part)


def _reducer(machine: Machine, op: Op, loop: Loop) -> Callable[[Env, list[Any], list[Any]], list[Any]]:
    def reduce_one(env: Env, position: int, pair: tuple[Any, Any]) -> Any:
        if loop.reductions:
            return reduced(loop.reductions[position], op.results[position].type, *pair)
        region = op.regions[0].blocks[0].ops[-1].regions[position]
        bind(env, region.blocks[0].args, pair, op, "yield")
        return machine.run_region(region, env)[1][0]

    return lambda env, totals, parts: [reduce_one(env, *item) for item in enumerate(zip(totals, parts))]


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    name: _loop for name, entry in DEFINITIONS.items() if entry.loop
}
BUILDERS["scf.while"] = _while
