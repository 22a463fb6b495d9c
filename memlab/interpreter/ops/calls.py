"""Calls: of functions with a body, of the runner's helpers, of Python functions, and of unknown externals."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from memlab.interpreter.core.machine import Machine, bind
from memlab.interpreter.ops.external.declared import on_contract
from memlab.interpreter.ops.external.runtime_library import helper
from memlab.interpreter.records.values import Buffer, Env, Step, Unknown, Unsupported
from memlab.ir import Op, attributes
from memlab.ir.symbols import has_body
from memlab.semantics.execution import unwinds


def callee_name(op: Op) -> str:
    return "".join(attributes.symbol_path(op.attr("callee") or "")[-1:])


def python_function(machine: Machine, op: Op) -> Callable[..., Any] | None:
    """What the user gave under the name of this op, or of the function that it calls."""
    return machine.externals.get(callee_name(op) or op.name) if machine.externals else None


def call(machine: Machine, op: Op) -> Step:
    is_direct = op.attr("callee") is not None
    arguments = op.operands if is_direct else op.operands[1:]

    @cache
    def step_for(callee: Op | None) -> Step:
        if callee and not has_body(callee) and unwinds(callee):
            raise Unsupported(f"@{callee.symbol} does not return, and where it leads is not followed")
        if callee is None or not has_body(callee):
            return _external(machine, op, (callee and callee.symbol) or callee_name(op))

        def step(env: Env) -> None:
            values = [env[argument] for argument in arguments]
            for argument, value in zip(arguments, values):
                if type(value) is Buffer:
                    machine.check_layout(op, argument, value)
            end, results = machine.call(callee, values, op)
            bind(env, op.results, results, end, "return")

        return step

    if is_direct:
        return step_for(machine.symbols.callee(op))
    return lambda env: step_for(None if type(target := env[op.operands[0]]) is Unknown else target)(env)


def _external(machine: Machine, op: Op, name: str) -> Step:
    if function := machine.externals.get(name):
        from memlab.interpreter.ops.external.foreign import python_step

        return python_step(machine, op, function)
    if step := helper(machine, op, name):
        return step
    shown = f"@{name}" if name else "a function passed in"
    contract = "keeps its contract" if machine.contracts.effects(op).declared else "obeys the ABI"
    declared = on_contract(machine, op, f"{shown} has no body (give it in Python, or run lifetimes only)")

    def assuming(env: Env) -> None:
        machine.assumptions[f"{shown} {contract}"] = None
        declared(env)

    return assuming


def function_constant(machine: Machine, op: Op) -> Step:
    function = machine.symbols.lookup(op, op.attr("value") or "")
    return lambda env: env.update({op.results[0]: function})
