"""Ops that choose what runs next: branches, conditionals and loops."""

from __future__ import annotations

from collections.abc import Callable

from memlab.interpreter.core.machine import Machine, bind
from memlab.interpreter.numeric.scalars import fitter
from memlab.interpreter.ops import loops
from memlab.interpreter.ops.indexing import map_of
from memlab.interpreter.records import faults
from memlab.interpreter.records.values import Env, Step, Stop
from memlab.ir import Op
from memlab.ir.syntax import unquote


def _jump(choose: Callable[[Op, Env], int]) -> Callable[[Machine, Op], Step]:
    def build(machine: Machine, op: Op) -> Step:
        def step(env: Env) -> None:
            env[Machine.CHOSEN] = choose(op, env)

        return step

    return build


def _case(op: Op, env: Env) -> int:
    """0 for the default, and then one for each case."""
    fit = fitter(op.operands[0].type)
    flag = fit(env[op.operands[0]])
    cases = op.integers("cases") or op.integers("case_values")
    return next((number for number, case in enumerate(cases, 1) if fit(case) == flag), 0)


def _condition(op: Op, env: Env) -> int:
    return 0 if env[op.operands[0]] else 1


def _affine_condition(op: Op, env: Env) -> int:
    condition = map_of(op, "condition")
    values = condition.apply([env[operand] for operand in op.operands])
    return 0 if all(v == 0 if exact else v >= 0 for v, exact in zip(values, condition.equalities)) else 1


CHOICES = {"scf.if": _condition, "scf.index_switch": _case, "affine.if": _affine_condition}


def _choice(choose: Callable[[Op, Env], int]) -> Callable[[Machine, Op], Step]:
    def build(machine: Machine, op: Op) -> Step:
        heap = machine.heap

        def step(env: Env) -> None:
            number = choose(op, env)
            heap.path[op] = (heap.step, "region", number)
            if op.regions[number].blocks:
                end, values = machine.run_region(op.regions[number], env)
                bind(env, op.results, values, end, "yield")

        return step

    return build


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
    "cf.br": _jump(lambda op, env: 0),
    "cf.cond_br": _jump(_condition),
    "cf.switch": _jump(_case),
    **{name: _choice(choose) for name, choose in CHOICES.items()},
    "scf.execute_region": _once,
    "memref.alloca_scope": _once,
    "ub.unreachable": _unreachable,
    **loops.BUILDERS,
}
