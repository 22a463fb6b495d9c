"""Evaluates what steers control flow: the choice of a branch, and the ranges of a loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from memlab.interpreter.numeric.arithmetic import numbers
from memlab.interpreter.numeric.scalars import fitter
from memlab.interpreter.ops.indexing import results_of
from memlab.interpreter.records.values import Env, Stop
from memlab.ir import Op
from memlab.ir.affine import affine_map
from memlab.semantics.definition import AffineBound, Choice, Loop, Size


def chosen(choice: Choice, env: Env) -> int:
    """The number of the successor or region that runs."""
    if choice.affine_set:
        return 0 if all(constraints(choice, env)) else 1
    selector = choice.operands[0]
    if choice.cases is None:
        return 0 if env[selector] else 1
    fit = fitter(selector.type)
    flag = fit(env[selector])
    return next((number for number, case in enumerate(choice.cases, 1) if fit(case) == flag), 0)


def constraints(choice: Choice, env: Env) -> list[Any]:
    """Whether each constraint of the affine set holds."""
    condition = affine_map(choice.affine_set)
    values = results_of(condition, [env[operand] for operand in choice.operands])
    return [value == 0 if exact else value >= 0 for value, exact in zip(values, condition.equalities)]


def bound_of(bound: Size | AffineBound, pick: Callable[[list[Any]], Any], env: Env) -> Any:
    if isinstance(bound, AffineBound):
        return pick(
            results_of(affine_map(bound.map), [env[value] for value in bound.operands])[bound.results]
        )
    return bound if isinstance(bound, int) else env[bound]


def spans_of(op: Op, loop: Loop, env: Env) -> list[range]:
    """The values that each induction variable takes."""
    spans = []
    for axis, variable in zip(loop.axes, op.regions[0].blocks[0].args):
        kit = numbers(variable.type)
        bounds = bound_of(axis.lower, max, env), bound_of(axis.upper, min, env), bound_of(axis.step, max, env)
        low, high, stride = map(kit.u if loop.is_unsigned else kit.s, bounds)
        if stride <= 0 and low < high:
            raise Stop(f"{op.name} has step {stride}, and so never ends", op)
        spans.append(range(low, high, max(stride, 1)))
    return spans


def trip_count(span: range) -> int:
    """Unlike `len`, this is not limited to 63 bits."""
    return max(0, -((span.start - span.stop) // span.step))
