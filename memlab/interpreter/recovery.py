"""What happens when an op cannot compute: it is left out where that is sound, and otherwise the run stops."""

from __future__ import annotations

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.dispatch import CONTROL_FLOW
from memlab.interpreter.ops import calls
from memlab.interpreter.records.values import (
    Buffer,
    Env,
    Reconsider,
    Unchecked,
    Unknown,
    Unsupported,
    stop_for,
    unknown_part,
)
from memlab.ir import Op
from memlab.semantics import Role


def recover(machine: Machine, op: Op, env: Env, error: Exception) -> None:
    """An op has raised. If that is for want of a value, go on without its results where that is sound."""
    effects = machine.contracts.effects(op)
    unknown = _cause(machine, op, env, error)
    if unknown is None:
        raise error
    if machine.lifetimes_only and op.name in CONTROL_FLOW and not machine.relevance.matters(op):
        _pass_over(machine, op, env)
        machine.leave_unknown(op, env, unknown)
        return
    steers = (
        op.successors or effects.frees or effects.role in (Role.ASSERT, Role.CALL) or op.name in CONTROL_FLOW
    )
    is_silent = not op.results and not effects.writes and not machine.lifetimes_only
    is_final = unknown.op is op and not machine.lifetimes_only and not isinstance(error, Unchecked)
    moves_buffers = any(result.type.is_buffer for result in op.results) or effects.captures
    if steers or is_silent or is_final or moves_buffers:
        raise stop_for(unknown, op)
    machine.touch_operands(op, env)
    machine.leave_unknown(op, env, unknown)


def _cause(machine: Machine, op: Op, env: Env, error: Exception) -> Unknown | None:
    if isinstance(error, Unsupported):
        return Unknown(op, f"{op.name} is not supported" + (f": {error}" if error.args else ""))
    if isinstance(error, Unchecked):
        return Unknown(op, f"{op.name} is out of bounds")
    if isinstance(error, ZeroDivisionError) and not calls.python_function(machine, op):
        return Unknown(op, f"{op.name} divides by zero")
    values = [env.get(operand) for operand in op.operands]
    causes = [*map(unknown_part, values), *(v.allocation.unknown for v in values if isinstance(v, Buffer))]
    if op.regions and op.name not in CONTROL_FLOW:
        used = [env.get(operand) for inner in op.walk() for operand in inner.operands]
        causes += [*map(unknown_part, used), *(v.allocation.unknown for v in used if isinstance(v, Buffer))]
    return next((cause for cause in causes if cause is not None), None)


def _pass_over(machine: Machine, op: Op, env: Env) -> None:
    """Regions that only compute need not run, provided that every buffer they might use is alive."""
    if users := machine.relevance.users_of_dead_buffers(op, env):
        raise Reconsider(users)
    for user, value in machine.relevance.outer_uses(op):
        effects = machine.contracts.effects(user)
        is_written = any(user.operands[position] is value for position in effects.writes)
        if is_written or effects.reads or effects.views:
            machine.heap.touch(user, value, env[value], "write" if is_written else "read")
