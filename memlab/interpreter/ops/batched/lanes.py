"""Steps that run one op for many loop trips at once. Each trip is a lane along the leading axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from memlab.interpreter.core.machine import ARRAY_OP_STEPS, Machine
from memlab.interpreter.numeric import array_arithmetic
from memlab.interpreter.numeric.arithmetic import is_elementwise
from memlab.interpreter.numeric.scalars import is_data, is_number
from memlab.interpreter.ops import access, indexing, vector_access, vectors
from memlab.interpreter.ops.control import assertion
from memlab.interpreter.records.values import Env, Step, Unsupported
from memlab.ir import Op
from memlab.semantics import Role

# About this many elements at a time stay in the processor's cache and still outweigh Python's overhead.
LANE_BUDGET = 1 << 17
_LANES_PER_STEP = 2048
MASKED_OPS = ("vector.maskedload", "vector.maskedstore")
_SAME_FOR_ALL = (
    "linalg.index",
    "memref.dim",
    "tensor.dim",
    "memref.prefetch",
    "affine.prefetch",
    *indexing.BUILDERS,
)


def charge(machine: Machine, op: Op, ops: int, lanes: int) -> None:
    """Work on arrays counts towards the step budget by the time that it takes."""
    machine.extra_work += ops * (ARRAY_OP_STEPS + lanes // _LANES_PER_STEP)
    machine.check_budget(op)


def lane_step(machine: Machine, op: Op) -> Step | None:
    """None if the op can run for only one trip at a time."""
    if op not in machine.lane_steps:
        try:
            step = _build(machine, op)
            machine.lane_steps[op] = step and _following_unset(machine, op, step)
        except Unsupported:
            machine.lane_steps[op] = None
    return machine.lane_steps[op]


def _following_unset(machine: Machine, op: Op, step: Step) -> Step:
    tracked = machine.track(machine, op, step)
    return lambda env: (tracked if machine.has_unset_values else step)(env)


def _build(machine: Machine, op: Op) -> Step | None:
    effects = machine.contracts.effects(op)
    if op in machine.exact:
        return None
    if op.name in machine.externals or not all(is_data(result.type) for result in op.results):
        return None
    if is_elementwise(op):
        return array_arithmetic.elementwise(op)
    if effects.role is Role.SELECT:
        return array_arithmetic.select(op)
    if effects.role is Role.ASSERT:
        check = assertion(machine, op)
        return lambda env: check({op.operands[0]: np.all(env[op.operands[0]])})
    if effects.role is Role.CONSTANT or op.name in _SAME_FOR_ALL:
        return machine.build(machine, op)
    if op.name in vectors.LANEWISE:
        has_position = op.name in ("vector.extract", "vector.insert")
        is_dynamic = has_position and len(op.operands) > 1 + (op.name == "vector.insert")
        return None if is_dynamic else vectors.build(machine, op)
    if any(value.type.is_tensor for value in op.operands):
        is_gather = op.name == "tensor.extract" and _is_in_a_body(op) and is_number(op.results[0].type)
        return _element_access(machine, op) if is_gather else None
    if not effects.contract.access or not is_number(
        op.operands[effects.contract.access.buffer].type.shaped.element
    ):
        return None
    if op.name in (*access.PLAIN_VECTOR_OPS, *MASKED_OPS):
        return vectors.build(machine, op)
    return _element_access(machine, op) if effects.role in (Role.LOAD, Role.STORE) else None


def _is_in_a_body(op: Op) -> bool:
    return op.block.region.op.dialect in ("linalg", "tensor")


def _element_access(machine: Machine, op: Op) -> Step:
    move, (value, find_indices) = vector_access.plain(machine, op), access.indices_of(machine, op)
    if not _is_in_a_body(op):
        return move  # the survey of its loop nest has checked every index
    locate = access.locator(machine, op, "read" if op.results else "write")

    def step(env: Env) -> None:
        for index, size in zip(find_indices(env), env[value].sizes):
            if np.min(index) < 0 or np.max(index) >= size:
                locate(_one_lane(op, env, (index < 0) | (index >= size)))
        move(env)

    return step


def _one_lane(op: Op, env: Env, where: Any) -> Env:
    """The op's operands in the first lane for which `where` holds."""
    indices = [operand for operand in op.operands if isinstance(env[operand], np.ndarray)]
    chosen, *spread = np.broadcast_arrays(where, *(env[operand] for operand in indices))
    lane = int(np.argmax(chosen))
    return {
        **{v: env[v] for v in op.operands},
        **{v: array.flat[lane].item() for v, array in zip(indices, spread)},
    }
