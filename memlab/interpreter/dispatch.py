"""Chooses how each op is run: for real, on its contract, or only as far as checking what it touches."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from memlab.interpreter.core.backward_slice import has_tensors
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.numeric.arithmetic import elementwise, is_elementwise
from memlab.interpreter.numeric.scalars import is_dense_tensor
from memlab.interpreter.ops import (
    access,
    calls,
    control,
    dma,
    indexing,
    lifetimes,
    loops,
    ordering,
    structured,
    views,
)
from memlab.interpreter.ops.constants import constant
from memlab.interpreter.ops.external.declared import on_contract
from memlab.interpreter.ops.external.hidden_roots import with_hidden_roots
from memlab.interpreter.ops.external.runtime_library import print_value
from memlab.interpreter.ops.external.unfollowed import (
    past_gap,
    with_backing,
    with_tensor_storage,
)
from memlab.interpreter.ops.iteration_space import check_operands, skipped_body
from memlab.interpreter.ops.tensors import borders, elements, shapes
from memlab.interpreter.ops.unset.choices import without_choice
from memlab.interpreter.ops.unset.poison import has_unset_form, poison
from memlab.interpreter.records.values import (
    Buffer,
    Env,
    Step,
    Stop,
    Unchecked,
    Unknown,
    Unsupported,
    unknown_part,
)
from memlab.ir import Op
from memlab.semantics import Role
from memlab.semantics.dialects import definition_of
from memlab.semantics.resources import sparse
from memlab.semantics.table import has_unknown_regions, how_to_declare

Builder = Callable[[Machine, Op], Step]
# What these dialects compute is fixed, so a witness may not make it up.
_EXACT_DIALECTS = ("arith", "math", "index", "complex", "affine", "memref", "linalg", "vector")


def _nothing(machine: Machine, op: Op) -> Step:
    return lambda env: env.update(dict.fromkeys(op.results)) if op.results else None


def _select(machine: Machine, op: Op) -> Step:
    condition, if_true, if_false = op.operands
    result = op.results[0]
    if condition.type.is_vector:
        return _vector_op(machine, op)

    def step(env: Env) -> None:
        chosen = env[if_true if env[condition] else if_false]
        env[result] = chosen.renamed(result, op, "select") if type(chosen) is Buffer else chosen

    return step


def _elementwise(machine: Machine, op: Op) -> Step:
    if not op.results[0].type.is_vector:
        return elementwise(op)
    from memlab.interpreter.numeric import array_arithmetic

    return array_arithmetic.elementwise(op)


def _vector_op(machine: Machine, op: Op) -> Step:
    from memlab.interpreter.ops.vectors import build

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
    Role.CLONE: lifetimes.clone,
    Role.CONDITIONAL_FREE: lifetimes.conditional_free,
    Role.GLOBAL: lifetimes.get_global,
    Role.ADDRESS: views.address,
    Role.LOAD: access.load,
    Role.STORE: access.store,
    Role.COPY: access.copy,
    Role.ASSERT: control.assertion,
}
_RELAYOUTS = ("linalg.pack", "linalg.unpack")
CONTROL_FLOW = {**control.BUILDERS, **loops.BUILDERS}
BY_NAME: dict[str, Builder] = {
    **CONTROL_FLOW,
    **views.BUILDERS,
    **ordering.BUILDERS,
    **dict.fromkeys(("memref.alloc", "memref.alloca", "gpu.alloc"), lifetimes.allocate),
    **dict.fromkeys(("memref.dealloc", "gpu.dealloc"), lifetimes.free),
    **dict.fromkeys(("memref.atomic_rmw", "memref.generic_atomic_rmw"), access.atomic),
    **dict.fromkeys(("memref.prefetch", "affine.prefetch", "gpu.wait", "gpu.barrier"), _nothing),
    **dict.fromkeys(("gpu.host_register", "gpu.host_unregister", "gpu.set_default_device"), _nothing),
    **dict.fromkeys(("affine.vector_load", "affine.vector_store"), _vector_op),
    **{name: shapes.BUILDERS[name] for name in _RELAYOUTS},
    "memref.realloc": lifetimes.reallocate,
    "complex.constant": constant,
    "func.constant": calls.function_constant,
    "gpu.memset": structured.build,
    "linalg.index": _loop_index,
    "vector.print": print_value,
}


ON_TENSORS: dict[str, Builder] = {
    **borders.BUILDERS,
    **elements.BUILDERS,
    **shapes.BUILDERS,
    **{name: views.BUILDERS[name] for name in ("tensor.dim", "tensor.rank")},
    "bufferization.dealloc_tensor": _nothing,
}


def _tensor_builder(op: Op) -> Builder | None:
    if not all(is_dense_tensor(v.type) for v in (*op.operands, *op.results) if v.type.is_tensor):
        return None
    if op.name == "arith.select" and not op.operands[0].type.is_shaped:
        return _select
    if is_elementwise(op) or op.name == "arith.select":
        return elements.elementwise
    return ON_TENSORS.get(op.name) or {"vector": _vector_op, "linalg": structured.build}.get(op.dialect)


def _builder(machine: Machine, op: Op) -> Builder | None:
    """How to really run an op, if there is a way."""
    effects = machine.contracts.effects(op)
    if machine.contracts.follows_pointers and op.name not in machine.contracts.declared:
        from memlab.interpreter.ops.pointers import accesses

        if op.name in accesses.BUILDERS:
            return accesses.BUILDERS[op.name]
        if sparse.called_function(op):
            from memlab.interpreter.ops.external import sparse_runtime

            return sparse_runtime.build
    if effects.role in (Role.CALL, Role.YIELD, Role.RETURN):
        return BY_ROLE[effects.role]
    if function := calls.python_function(machine, op):
        from memlab.interpreter.ops.external.foreign import python_step

        return lambda machine, op: python_step(machine, op, function)
    if op.name == "ub.poison" and not machine.lifetimes_only and has_unset_form(op.results[0].type):
        return poison
    if op.name in borders.GLOBAL_BUILDERS and not effects.touches_buffers:
        return None if machine.lifetimes_only else borders.GLOBAL_BUILDERS[op.name]
    if op.name in dma.BUILDERS:
        return None if machine.lifetimes_only else dma.BUILDERS[op.name]
    if has_tensors(op) and op.name not in CONTROL_FLOW:
        return _tensor_builder(op)
    if is_elementwise(op):
        return _elementwise
    if op.name in indexing.BUILDERS:
        return lambda machine, op: indexing.BUILDERS[op.name](op)
    if view := definition_of(op).view:
        return views.view if view.descriptor or effects.views else None
    if op.name in BY_NAME:
        return BY_NAME[op.name]
    if effects.role in BY_ROLE and (effects.role not in (Role.LOAD, Role.STORE) or effects.contract.access):
        return BY_ROLE[effects.role]
    return {"vector": _vector_op, "linalg": structured.build}.get(op.dialect)


def uses_inputs(machine: Machine, op: Op) -> bool:
    """Whether what an op does in this run depends on its operands, and not only on the witness."""
    if machine.contracts.effects(op).role is not Role.CALL:
        return _builder(machine, op) is not None
    callee = machine.symbols.callee(op)
    is_external = not (callee and callee.regions[0].blocks)
    return is_external and (not machine.lifetimes_only or calls.python_function(machine, op) is not None)


def build(machine: Machine, op: Op) -> Step:
    """The op's closure. Generated code must not pass over what is added here: see `sole_builder`."""
    step = _step(machine, op)
    if op in machine.exact:
        step = without_choice(machine, op, step)
    orderings = machine.outside.keys.gaps.orderings
    if orderings.of and (lent := orderings.queues.lent.get(op)):
        step = ordering.lending(machine, op, lent, step)
    if order := orderings.of.get(op):
        step = ordering.with_ordering(machine, op, order, step)
    if (gap := machine.outside.keys.gaps.at(op)) and not calls.python_function(machine, op):
        step = past_gap(machine, gap, step)
    if machine.contracts.effects(op).role is Role.RETURN:
        step = with_hidden_roots(machine, op, step)
    return with_tensor_storage(machine, op, step) if has_tensors(op) else step


def orders_work(machine: Machine, op: Op) -> bool:
    """Whether the op starts, awaits or lends work. Its closure keeps tokens and queues in the environment."""
    orderings = machine.outside.keys.gaps.orderings
    return op in orderings.of or bool(orderings.queues.lent.get(op))


def sole_builder(machine: Machine, op: Op) -> Builder | None:
    """The op's builder, if `build` adds nothing to it that acts within a loop."""
    is_wrapped = orders_work(machine, op) or machine.outside.keys.gaps.at(op) or has_tensors(op)
    return None if is_wrapped or op in machine.exact else _builder(machine, op)


def is_left_out(machine: Machine, op: Op, builder: Builder) -> bool:
    return not machine.computes(op) and _skipping(machine, op, builder) is not None


def _step(machine: Machine, op: Op) -> Step:
    builder = _builder(machine, op)
    try:
        if builder is None:
            return _unrunnable(machine, op)
        if has_tensors(op) and builder is _tensor_builder(op):
            return _on_tensors(machine, op, builder)
        if not machine.computes(op) and (skipped := _skipping(machine, op, builder)):
            return skipped
        return builder(machine, op)
    except Unsupported as error:
        problem = error

        def refuse(env: Env) -> None:
            raise Unsupported(*problem.args)

        return refuse


def _on_tensors(machine: Machine, op: Op, builder: Builder) -> Step:
    """A lifetimes-only run follows the op's contract, unless it needs the result and has the operands."""
    if not machine.lifetimes_only or op.name == "tensor.parallel_insert_slice":
        return with_backing(machine, op, builder(machine, op))
    by_contract = on_contract(machine, op, f"{op.name} was not computed")
    if not machine.computes(op):
        return by_contract
    try:
        computed = with_backing(machine, op, builder(machine, op))
    except Unsupported:
        return by_contract

    def step(env: Env) -> None:
        is_known = all(unknown_part(env[operand]) is None for operand in op.operands)
        (computed if is_known else by_contract)(env)

    return step


def _unrunnable(machine: Machine, op: Op) -> Step:
    contracts = machine.contracts
    effects, lack = (
        contracts.effects(op),
        f"{op.name}{' on tensors' if has_tensors(op) else ''} is not supported",
    )
    is_users = op.name in contracts.declared or f"{op.dialect}.*" in contracts.declared
    is_end = op is op.block.ops[-1] and not op.results and not op.regions and not op.successors
    if is_end and not effects.declared and op.block.region.op.dialect == op.dialect:
        return _nothing(machine, op)
    reason = ""
    if not effects.known or (has_unknown_regions(op, effects) and contracts.unknown_ops(op)):
        reason = f"{op.name} has no contract; {how_to_declare(op, contracts)}"
    elif op.name == "ub.poison":
        return on_contract(machine, op, "ub.poison has no value")
    elif not machine.lifetimes_only and (not is_users or op.regions or op.successors):
        instead = "follows its contract" if effects.declared else "goes past it"
        reason = f"{lack} in a full run; a lifetimes-only run {instead}"
    elif op.dialect in _EXACT_DIALECTS and not (
        has_tensors(op) or op.regions or effects.fresh or effects.views
    ):
        return _left_out(machine, op, Unknown(op, lack))

    def refuse(env: Env) -> None:
        raise Stop(reason, op)

    if is_users and not machine.lifetimes_only:
        machine.assumptions[f"{op.name} keeps its contract and prints nothing"] = None
    elif not reason and not effects.declared:
        machine.assumptions[f"{op.name}, which has no contract, reaches no buffer"] = None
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

        def step(env: Env) -> None:
            locate(env)
            machine.leave_unknown(op, env, unknown)

        return step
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
    if builder in (_vector_op, print_value) or op.name in _RELAYOUTS:
        return _left_out(machine, op, unknown)
    # Integers are cheap and may be indices, which lets bounds be checked.
    is_cheap = all(r.type.is_integer for r in op.results) and not any(o.type.is_vector for o in op.operands)
    if is_cheap or op.name in ordering.BUILDERS or op.regions or effects.touches_buffers or not op.results:
        return None
    return lambda env: env.update(dict.fromkeys(op.results, unknown))
