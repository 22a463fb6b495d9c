"""Loops: their trips and their reductions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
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

_WORTH_A_SURVEY = 1000
_TRIPS_TO_SETTLE = 30_000  # by then a loop has been shortened or put on arrays, if it ever will be
_IDENTITIES = (0, -1, 1, -math.inf, math.inf)


def _while(machine: Machine, op: Op) -> Step:
    heap, (before, after) = machine.heap, op.regions

    def step(env: Env) -> None:
        end, values, trips = op, [env[operand] for operand in op.operands], 0
        trip = None
        while True:
            heap.path[op] = (heap.step, "iteration", trips)
            bind(env, before.blocks[0].args, values, end, "yield")
            if trip:
                condition = before.blocks[0].ops[-1]
                trip.jump(after.blocks[0], condition.operands[1:], condition.operands[:1])
                trip.jump(before.blocks[0], end.operands, ())
                machine.end_trip(trip, op, env)
            trip = Trip(before.blocks[0], env) if trips and not trips % WATCH_EVERY else None
            end, values = machine.run_region(before, env)
            if type(again := env[end.operands[0]]) is Unknown:
                raise stop_for(again, end)
            if not again:
                break
            bind(env, after.blocks[0].args, values, end, "yield")
            end, values = machine.run_region(after, env)
            trips += 1
        heap.path[op] = (heap.step, "trips", trips)
        bind(env, op.results, values, end, "yield")

    return step


def _points(spans: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """Unlike `product`, this holds no axis in memory."""
    if len(spans) == 1:
        return zip(spans[0])
    return ((first, *rest) for first in spans[0] for rest in _points(spans[1:])) if spans else iter([()])


def _trips(machine: Machine, op: Op, env: Env, spans: list[range]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The number and the induction variables of each trip that has to run."""
    heap, total = machine.heap, math.prod(map(trip_count, spans))
    may_shorten = machine.lifetimes_only and total > 2 and not machine.relevance.matters(op)
    for number, point in enumerate(_points(spans) if total else ()):
        if may_shorten and heap.step > PATIENCE:
            may_shorten = False
            if not machine.relevance.users_of_dead_buffers(op, env):
                corners = product(*[sorted({span[0], span[-1]}) for span in spans])
                for corner in (corner for corner in corners if corner >= point):
                    places = [span.index(index) for span, index in zip(spans, corner)]
                    later = [math.prod(map(trip_count, spans[axis + 1 :])) for axis in range(len(spans))]
                    yield sum(place * count for place, count in zip(places, later)), corner
                return
        yield number, point


def _loop(machine: Machine, op: Op) -> Step:
    heap, region, loop = machine.heap, op.regions[0], loop_of(op)
    assert loop is not None
    arguments = region.blocks[0].args
    identities = [_identity(kind, result.type) for kind, result in zip(loop.reductions, op.results)]
    shared = arguments[len(loop.axes) :] if loop.is_parallel else []  # the outputs of an scf.forall
    combine = _reducer(machine, op, loop) if loop.is_parallel and op.results and not shared else None
    wraps = fitter(arguments[0].type) if loop.is_unsigned else None
    failures = 0

    def batch(env: Env, spans: list[range], values: list[Any], steps_ahead: int) -> list[Any] | None:
        """The results of running the remaining trips on arrays, if that is worthwhile and possible."""
        nonlocal failures
        if steps_ahead < _WORTH_A_SURVEY << failures:
            return None
        from memlab.interpreter.ops.batched.nests import run_nest

        results = run_nest(machine, op, env, spans, values)
        failures = 0 if results is not None else failures + 1
        return results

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
        for number, point in _trips(machine, op, env, spans):
            if may_batch and number and not number % row and machine.work > PATIENCE:
                may_batch = False
                rest = [range(point[0], spans[0].stop, spans[0].step), *spans[1:]]
                steps_ahead = (machine.work - started) * (total - number) // number
                if (results := batch(env, rest, values, steps_ahead)) is not None:
                    values = results
                    break
            if number != expected:
                values = [Unknown(op)] * len(values)
            elif number == _TRIPS_TO_SETTLE and not may_batch and total > machine.max_steps:
                machine.give_up_soon(f"this loop has {total:,} trips, more than the budget has steps", op)
            expected = number + 1
            end, values = run_trip(env, number, point, end, values)
        heap.path[op] = (heap.step, "trips", total)
        bind(env, op.results, values, end, "yield")

    return step


def _identity(kind: str, type_: Type) -> Any:
    """The candidate that leaves all the other candidates as they are."""
    combine, fit = atomic_combiner(kind, type_), fitter(type_)
    top = 1 << ((type_.bits or 1) - 1)
    candidates = [fit(x) for x in (_IDENTITIES if type(fit(0)) is float else (0, -1, 1, top, top - 1))]
    return next(c for c in candidates if all(combine(c, other) == other for other in candidates))


def _reducer(machine: Machine, op: Op, loop: Loop) -> Callable[[Env, list[Any], list[Any]], list[Any]]:
    def reduce_one(env: Env, position: int, pair: tuple[Any, Any]) -> Any:
        if loop.reductions:
            unknown = next((x for x in pair if type(x) is Unknown), None)
            kind, type_ = loop.reductions[position], op.results[position].type
            return combine_atomically(kind, type_, *pair) if unknown is None else unknown
        region = op.regions[0].blocks[0].ops[-1].regions[position]
        bind(env, region.blocks[0].args, pair, op, "yield")
        return machine.run_region(region, env)[1][0]

    return lambda env, totals, parts: [reduce_one(env, *item) for item in enumerate(zip(totals, parts))]


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    name: _loop for name, entry in DEFINITIONS.items() if entry.loop
}
BUILDERS["scf.while"] = _while
