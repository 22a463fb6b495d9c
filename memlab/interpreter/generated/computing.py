"""Writes the ops that only compute numbers, from the same arithmetic that their closures run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from memlab.interpreter import dispatch
from memlab.interpreter.generated.expressions import SMALL, Expression, Expressions, call_of, lifted, range_of
from memlab.interpreter.generated.frame import Boxed, Frame, is_plain
from memlab.interpreter.numeric.arithmetic import function_of, is_elementwise, numbers
from memlab.interpreter.numeric.scalars import fitter
from memlab.interpreter.ops import indexing
from memlab.interpreter.ops.constants import constant
from memlab.interpreter.records.values import Env, Unknown, Unsupported
from memlab.ir import Op, Value
from memlab.semantics import Role

_EXACT_IN_A_DOUBLE = 1 << 53


def write_computation(frame: Frame, op: Op, position: int, builder: dispatch.Builder) -> bool:
    """Whether the op is one of those."""
    if not op.results or not all(is_plain(value.type) for value in (*op.operands, *op.results)):
        return False
    is_select = builder is dispatch.BY_ROLE[Role.SELECT]
    if op.name in frame.machine.externals or not (
        builder is constant or is_select or is_elementwise(op) or op.name in indexing.BUILDERS
    ):
        return False
    if dispatch.is_left_out(frame.machine, op, builder):
        frame.assign(map(frame.local, op.results), [frame.refer(Boxed(Unknown(op)))] * len(op.results))
    elif builder is constant:
        env: Env = {}
        constant(frame.machine, op)(env)
        frame.assign([frame.local(op.results[0])], [frame.refer(env[op.results[0]])])
    elif is_select:
        condition, if_true, if_false = frame.texts(op.operands)
        with frame.attempt(op, position):
            frame.add(f"{frame.local(op.results[0])} = {if_true} if {condition} else {if_false}")
    else:
        try:
            outcome = _outcome(frame, op)
        except Unsupported:
            return False
        with frame.attempt(op, position):
            frame.examine(map(frame.expression, op.operands), outcome)
            for result, expression in zip(op.results, outcome):
                _fit(frame, op, result, expression)
    frame.define(op.results)
    return True


def _outcome(frame: Frame, op: Op) -> Sequence[Expression]:
    if op.name in indexing.BUILDERS:
        env = frame.operands(op)
        indexing.BUILDERS[op.name](op)(env)
        return [lifted(env[result]) for result in op.results]
    function, type_ = function_of(op), op.operands[0].type
    operands = [frame.expression(value) for value in op.operands]
    if op.name == "arith.bitcast":
        return [call_of(frame, lambda x: function(numbers(type_), x), *operands)]
    outcome: Any = function(Expressions(type_, frame), *operands)
    return outcome if len(op.results) > 1 else [outcome]


def _fit(frame: Frame, op: Op, result: Value, expression: Expression) -> None:
    """Assign the result, wrapped or rounded to its type."""
    local, fit, type_ = frame.local(result), frame.refer(fitter(result.type)), result.type
    wanted, found = range_of(type_), expression.range
    is_of_floats = type_.is_float and op.operands[0].type.is_float and op.name != "arith.bitcast"
    if expression.is_test:
        frame.add(f"{local} = 1 if {expression} else 0")
    elif is_of_floats and type_.text == "f64":
        frame.add(f"{local} = {expression}")
    elif type_.text == "f64" and found:
        frame.add(f"{local} = {expression} + 0.0")
    elif type_.text == "f32" and (is_of_floats or (found and max(map(abs, found)) <= _EXACT_IN_A_DOUBLE)):
        cell = frame.refer(memoryview(bytearray(4)).cast("f"))
        frame.add(f"{cell}[0] = {expression}", f"{local} = {cell}[0]")
    elif wanted and found:
        low, high = wanted
        tests = [f"{local} < {-SMALL} and " * (high > SMALL) + f"{local} < {low}"] * (found[0] < low)
        tests += [f"{local} > {SMALL} and " * (high > SMALL) + f"{local} > {high}"] * (found[1] > high)
        remedy = f"{local} = {fit}({local})"
        frame.add(f"{local} = {expression}", *[f"if {' or '.join(tests)}: {remedy}"] * bool(tests))
    else:
        frame.add(f"{local} = {fit}({expression})")
