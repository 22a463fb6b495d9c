"""Ops that choose what runs next: branches, conditionals and assertions."""

from __future__ import annotations

from collections.abc import Callable

from memlab.interpreter.core.machine import Machine, bind
from memlab.interpreter.ops.steering import chosen
from memlab.interpreter.records import faults
from memlab.interpreter.records.values import Env, Step, Stop, Unknown
from memlab.ir import Op
from memlab.ir.syntax import unquote
from memlab.semantics import Role
from memlab.semantics.dialects import DEFINITIONS, choice_of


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
    has_unranked_result = any(v.type.is_memref and v.type.shaped.shape is None for v in op.results)

    def step(env: Env) -> None:
        depth = len(heap.stack)
        end, values = machine.run_region(op.regions[0], env)
        bind(env, op.results, values, end, "yield")
        if scopes_stack:
            heap.close_scope(depth, end)
            if has_unranked_result and not machine.unfollowed:
                reason = f"an unranked memref leaves {op.name}, whose stack may hold its descriptor"
                machine.unfollowed = Stop(f"{reason}; cast it to a ranked memref first", end)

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


def _assume(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        holds = env[op.operands[0]]
        if type(holds) is not Unknown and not holds:
            raise Stop(f"the condition of {op.name} is false, so what follows is undefined", op)

    return step


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    "cf.br": _branch,
    **{
        name: _branch
        for name, entry in DEFINITIONS.items()
        if entry.choice and not (entry.contract and entry.contract.role is Role.YIELD)
    },
    "llvm.intr.assume": _assume,
    "scf.execute_region": _once,
    "memref.alloca_scope": _once,
    **{name: _unreachable for name, entry in DEFINITIONS.items() if entry.is_unreachable},
}
