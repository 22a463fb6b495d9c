"""Stops a run that must stand for all runs at an op whose definition leaves its result open."""

from __future__ import annotations

from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.ops.access import read_elements
from memlab.interpreter.records.values import Env, Step, Stop
from memlab.ir import Op, Value
from memlab.semantics import Role

_SHIFTS = ("arith.shli", "arith.shrui", "arith.shrsi", "index.shl", "index.shru", "index.shrs")
_CONVERSIONS = ("arith.fptosi", "arith.fptoui")


def may_give_poison(op: Op) -> bool:
    return op.name in _SHIFTS or op.name in _CONVERSIONS


def _numbers(machine: Machine, op: Op, value: Value, env: Env) -> list[Any]:
    if value.type.is_tensor:
        return read_elements(machine, op, value, env)
    return env[value].ravel().tolist() if value.type.is_vector else [env[value]]


def _limits(op: Op) -> tuple[int, int]:
    """The last operand must lie strictly between these."""
    bits = op.results[0].type.element.integer_bits
    if op.name in _SHIFTS:
        return -1, bits
    return (-1, 1 << bits) if op.name == "arith.fptoui" else (-(1 << bits - 1) - 1, 1 << bits - 1)


def without_choice(machine: Machine, op: Op, inner: Step) -> Step:
    def realloc(env: Env) -> None:
        inner(env)
        old, new = env[op.operands[0]], env[op.results[0]]
        if new.allocation is old.allocation and new.sizes[0] < old.sizes[0]:
            raise Stop(f"{op.name} may or may not shrink the allocation", op)

    if machine.contracts.effects(op).role is Role.REALLOC:
        return realloc
    low, high = _limits(op)

    def step(env: Env) -> None:
        inner(env)
        if not all(low < number < high for number in _numbers(machine, op, op.operands[-1], env)):
            raise Stop(f"{op.name} gives poison", op)

    return step
