"""Ops that choose what runs next: branches, conditionals and loops."""

from __future__ import annotations

from collections.abc import Callable

from memlab.interpreter.core.machine import Machine, bind
from memlab.interpreter.numeric.scalars import fitter
from memlab.interpreter.ops import loops
from memlab.interpreter.records import faults
from memlab.interpreter.records.values import Env, Step, Stop
from memlab.ir import Op
from memlab.ir.syntax import unquote
from memlab.semantics import Role
from memlab.semantics.definition import Choice
from memlab.semantics.dialects import BUILTIN, DEFINITIONS, choice_of


def chosen(choice: Choice, env: Env) -> int:
    """The number of the successor or region that runs."""
    if choice.affine_set:
        from memlab.ir.affine import affine_map

        condition = affine_map(choice.affine_set)
        values = condition.apply([env[operand] for operand in choice.operands])
        return 0 if all(v == 0 if exact else v >= 0 for v, exact in zip(values, condition.equalities)) else 1
    selector = choice.operands[0]
    if choice.cases is None:
        return 0 if env[selector] else 1
    fit = fitter(selector.type)
    flag = fit(env[selector])
    return next((number for number, case in enumerate(choice.cases, 1) if fit(case) == flag), 0)


def _branch(machine: Machine, op: Op) -> Step:
    heap, choice = machine.heap, choice_of(op)

    def jump(env: Env) -> None:
        env[Machine.CHOSEN] = chosen(choice, env) if choice else 0

    def enter(env: Env) -> None:
        number = chosen(choice, env) if choice else 0
        heap.path[op] = (heap.step, "region", number)
        if op.regions[number].blocks:
            end, values = machine.run_region(op.regions[number], env)
            bind(env, op.results, values, end, "yield")

    return enter if op.regions else jump


def _once(machine: Machine, op: Op) -> Step:
    heap, flow = machine.heap, machine.contracts.effects(op).contract.regions
    scopes_stack = flow and flow.scopes_stack

    def step(env: Env) -> None:
        outer = heap.scope
        heap.scope = [] if scopes_stack else outer
        end, values = machine.run_region(op.regions[0], env)
        bind(env, op.results, values, end, "yield")
        if scopes_stack:
            heap.close_scope(outer, end)

    return step


def assertion(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        if not env[op.operands[0]]:
            machine.heap.record(faults.ASSERTION, unquote(op.attr("msg") or '"assertion failed"'), op)
            raise Stop

    return step


def _unreachable(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        machine.heap.record(faults.ASSERTION, "control reaches an op that is marked unreachable", op)
        raise Stop

    return step


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    "cf.br": _branch,
    **{
        name: _branch
        for name, entry in DEFINITIONS.items()
        if entry.choice and BUILTIN[name].role is not Role.YIELD
    },
    "scf.execute_region": _once,
    "memref.alloca_scope": _once,
    **{name: _unreachable for name, entry in DEFINITIONS.items() if entry.is_unreachable},
    **loops.BUILDERS,
}
