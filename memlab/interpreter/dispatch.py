"""Chooses how each op is run, and what happens when it cannot be."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from memlab.contracts import Role
from memlab.contracts.table import has_unknown_regions, how_to_declare
from memlab.interpreter import access, calls, control, indexing, lifetime_ops, runner, structured, views
from memlab.interpreter.arithmetic import elementwise, is_elementwise
from memlab.interpreter.constants import constant
from memlab.interpreter.declared import on_contract
from memlab.interpreter.iteration_space import check_operands, skipped_body
from memlab.interpreter.machine import Machine
from memlab.interpreter.scalars import is_integer, is_vector
from memlab.interpreter.values import Buffer, Env, Step, Stop, Unchecked, Unknown, Unsupported, unknown_part
from memlab.ir import Op

Builder = Callable[[Machine, Op], Step]
# What these dialects compute is fixed, so a witness may not make it up.
_EXACT_DIALECTS = ("arith", "math", "index", "complex", "affine", "memref", "linalg", "vector")


class Reconsider(Stop):
    """A lifetimes-only run must start again with these ops in its slice."""

    def __init__(self, ops: list[Op]) -> None:
        self.ops = ops


def _nothing(machine: Machine, op: Op) -> Step:
    return lambda env: env.update(dict.fromkeys(op.results)) if op.results else None


def _select(machine: Machine, op: Op) -> Step:
    condition, if_true, if_false = op.operands
    result = op.results[0]
    if is_vector(condition.type):
        return _vector_op(machine, op)

    def step(env: Env) -> None:
        chosen = env[if_true if env[condition] else if_false]
        env[result] = chosen.renamed(result, op, "select") if type(chosen) is Buffer else chosen

    return step


def _vector_op(machine: Machine, op: Op) -> Step:
    from memlab.interpreter.vectors import build

    return build(machine, op)


def _loop_index(machine: Machine, op: Op) -> Step:
    around = next(outer for outer in op.ancestors() if outer.dialect == "linalg")
    axis = int((op.attr("dim") or "0").split()[0])
    return lambda env: env.update({op.results[0]: env[around][axis]})


BY_ROLE: dict[Role, Builder] = {
    Role.CALL: calls.call,
    Role.YIELD: _nothing,
    Role.RETURN: _nothing,
    Role.CONSTANT: constant,
    Role.SELECT: _select,
    Role.CLONE: lifetime_ops.clone,
    Role.REALLOC: lifetime_ops.reallocate,
    Role.CONDITIONAL_FREE: lifetime_ops.conditional_free,
    Role.GLOBAL: lifetime_ops.get_global,
    Role.ADDRESS: views.address,
    Role.LOAD: access.load,
    Role.STORE: access.store,
    Role.COPY: access.copy,
    Role.ASSERT: control.assertion,
}
BY_NAME: dict[str, Builder] = {
    **control.BUILDERS,
    **views.BUILDERS,
    **dict.fromkeys(("memref.alloc", "memref.alloca", "gpu.alloc"), lifetime_ops.allocate),
    **dict.fromkeys(("memref.dealloc", "gpu.dealloc"), lifetime_ops.free),
    **dict.fromkeys(("memref.atomic_rmw", "memref.generic_atomic_rmw"), access.atomic),
    **dict.fromkeys(("memref.prefetch", "affine.prefetch", "gpu.wait", "gpu.barrier"), _nothing),
    **dict.fromkeys(("gpu.host_register", "gpu.host_unregister", "gpu.set_default_device"), _nothing),
    **dict.fromkeys(("affine.vector_load", "affine.vector_store"), _vector_op),
    "complex.constant": constant,
    "func.constant": calls.function_constant,
    "gpu.memset": structured.build,
    "linalg.index": _loop_index,
    "vector.print": runner.print_value,
}


def _builder(machine: Machine, op: Op) -> Builder | None:
    """How to really run an op, if there is a way."""
    effects = machine.contracts.effects(op)
    if effects.role in (Role.CALL, Role.YIELD, Role.RETURN):
        return BY_ROLE[effects.role]
    if function := calls.python_function(machine, op):
        from memlab.interpreter.foreign import python_step

        return lambda machine, op: python_step(machine, op, function)
    if any(value.type.text.startswith("tensor<") for value in (*op.operands, *op.results)):
        if op.name not in control.BUILDERS or op.name == "scf.forall":
            return _select if effects.role is Role.SELECT and not op.operands[0].type.is_shaped else None
    if is_elementwise(op):
        return lambda machine, op: elementwise(op)
    if op.name in indexing.BUILDERS:
        return lambda machine, op: indexing.BUILDERS[op.name](op)
    if op.name in BY_NAME and (
        op.name not in views.BUILDERS or (op.operands[:1] and op.operands[0].type.is_buffer)
    ):
        return (
            BY_NAME[op.name]
            if op.name not in views.BUILDERS or effects.views or op.dialect == "memref"
            else None
        )
    if effects.role in BY_ROLE and (effects.role not in (Role.LOAD, Role.STORE) or effects.contract.access):
        return BY_ROLE[effects.role]
    return {"vector": _vector_op, "linalg": structured.build}.get(op.dialect)


def uses_inputs(machine: Machine, op: Op) -> bool:
    """Whether what an op does in this run depends on its operands, and not only on the witness."""
    if machine.contracts.effects(op).role is not Role.CALL:
        return _builder(machine, op) is not None
    callee = machine.outside.keys.symbols.callee(op)
    is_external = not (callee and callee.regions[0].blocks)
    return is_external and (not machine.lifetimes_only or calls.python_function(machine, op) is not None)


def build(machine: Machine, op: Op) -> Step:
    builder = _builder(machine, op)
    try:
        if builder is None:
            return _unrunnable(machine, op)
        if not machine.computes(op) and (skipped := _skipping(machine, op, builder)):
            return skipped
        return builder(machine, op)
    except Unsupported as error:
        problem = error

        def refuse(env: Env) -> None:
            raise Unsupported(*problem.args)

        return refuse


def _unrunnable(machine: Machine, op: Op) -> Step:
    contracts = machine.contracts
    effects, lack = contracts.effects(op), f"{op.name} is not supported"
    is_users = op.name in contracts.declared or f"{op.dialect}.*" in contracts.declared
    is_end = op is op.block.ops[-1] and not op.results and not op.regions and not op.successors
    if is_end and not effects.declared and op.block.region.op.dialect == op.dialect:
        return _nothing(machine, op)
    reason = ""
    if not effects.known or (has_unknown_regions(op, effects) and contracts.unknown_ops(op)):
        reason = f"{op.name} has no contract; {how_to_declare(op)}"
    elif op.name == "ub.poison":
        return on_contract(machine, op, "ub.poison has no value")
    elif not machine.lifetimes_only and (not is_users or op.regions or op.successors):
        reason = f"{lack} in a full run; a lifetimes-only run follows its contract"
    elif op.dialect in _EXACT_DIALECTS and not (op.results and op.results[0].type.text.startswith("tensor<")):
        if not any(result.type.is_buffer for result in op.results) and not op.regions:
            return _left_out(machine, op, Unknown(op, lack))

    def refuse(env: Env) -> None:
        raise Stop(reason, op)

    if is_users and not machine.lifetimes_only:
        machine.assumptions[f"{op.name} keeps its contract and prints nothing"] = None
    return refuse if reason else on_contract(machine, op, f"{op.name} has only a contract")


def _left_out(machine: Machine, op: Op, unknown: Unknown, check: Step | None = None) -> Step:
    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        if check:
            with suppress(Unchecked):
                check(env)
        machine.leave_unknown(op, env, unknown)

    return step


def _skipping(machine: Machine, op: Op, builder: Builder) -> Step | None:
    """A cheaper step for an op outside the slice, which still checks what it touches."""
    effects, unknown = machine.contracts.effects(op), Unknown(op)
    if builder is structured.build:
        body = skipped_body(machine, op)
        return _left_out(machine, op, unknown, lambda env: body(env, check_operands(machine, op, env)))
    if builder in (access.load, access.store, access.atomic):
        locate = access.locator(machine, op, "write" if effects.writes else "read")
        return lambda env: (locate(env), machine.leave_unknown(op, env, unknown))
    if op.name in access.PLAIN_VECTOR_OPS:
        value, indices = access.indices_of(machine, op)
        return _left_out(
            machine,
            op,
            unknown,
            lambda env: access.check_vector_run(machine, op, value, env[value], indices(env)),
        )
    if op.name == "vector.mask":
        return lambda env: env.update(zip(op.results, machine.run_region(op.regions[0], env)[1]))
    if builder in (_vector_op, runner.print_value):
        return _left_out(machine, op, unknown)
    # Integers are cheap and may be indices, which lets bounds be checked.
    if op.regions or effects.touches_buffers or all(is_integer(result.type) for result in op.results):
        if not any(is_vector(operand.type) for operand in op.operands) or op.regions or not op.results:
            return None
    return lambda env: env.update(dict.fromkeys(op.results, unknown))


def recover(machine: Machine, op: Op, env: Env, error: Exception) -> None:
    """An op has raised. If that is for want of a value, go on without its results where that is sound."""
    effects = machine.contracts.effects(op)
    unknown = _cause(machine, op, env, error)
    if unknown is None:
        raise error
    if machine.lifetimes_only and op.name in control.BUILDERS and not machine.relevance.matters(op):
        _pass_over(machine, op, env)
        return machine.leave_unknown(op, env, unknown)
    steers = (
        op.successors
        or effects.frees
        or effects.role in (Role.ASSERT, Role.CALL)
        or op.name in control.BUILDERS
    )
    is_silent = not op.results and not effects.writes and not machine.lifetimes_only
    is_final = unknown.op is op and not machine.lifetimes_only and not isinstance(error, Unchecked)
    moves_buffers = any(result.type.is_buffer for result in op.results) or effects.captures
    if steers or is_silent or is_final or moves_buffers:
        raise control.stop_for(unknown, op)
    machine.touch_operands(op, env)
    return machine.leave_unknown(op, env, unknown)


def _cause(machine: Machine, op: Op, env: Env, error: Exception) -> Unknown | None:
    if isinstance(error, Unsupported):
        return Unknown(op, f"{op.name} is not supported" + (f": {error}" if error.args else ""))
    if isinstance(error, Unchecked):
        return Unknown(op, f"{op.name} is out of bounds")
    if isinstance(error, ZeroDivisionError) and not calls.python_function(machine, op):
        return Unknown(op, f"{op.name} divides by zero")
    values = [env.get(operand) for operand in op.operands]
    causes = [*map(unknown_part, values), *(v.allocation.unknown for v in values if type(v) is Buffer)]
    if op.regions and op.name not in control.BUILDERS:
        causes += [unknown_part(env.get(operand)) for inner in op.walk() for operand in inner.operands]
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
