"""linalg ops on buffers. Small ones, and those whose order of work shows, run one point at a time."""

from __future__ import annotations

import math
from itertools import product

from memlab.interpreter.core.machine import ARRAY_OP_STEPS, Machine
from memlab.interpreter.numeric.scalars import codec, is_data
from memlab.interpreter.ops.access import trusted, writable
from memlab.interpreter.ops.iteration_space import Space, check_operands
from memlab.interpreter.records.values import Env, Step, Unknown, Unsupported, element_width, unknown_part
from memlab.ir import Op

_FEW_POINTS = 16
_STEPS_PER_ELEMENT = 4


def build(machine: Machine, op: Op) -> Step:
    effects = machine.contracts.effects(op)
    if any(value.type.is_buffer and not is_data(value.type.shaped.element) for value in op.operands):
        raise Unsupported("its buffers do not hold numbers")

    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        machine.extra_work += ARRAY_OP_STEPS * len(op.operands)
        space = check_operands(machine, op, env)
        for position, operand in enumerate(op.operands):
            if position in effects.reads:
                trusted(machine, env[operand].allocation)
            if unknown_part(env[operand]) is not None:
                raise TypeError("an operand is not known")
        if space and 0 in space.extents:
            return
        if space is None or math.prod(space.extents) > _FEW_POINTS:
            from memlab.interpreter.ops.batched.structured_arrays import run_at_once

            if run_at_once(machine, op, env, space):
                return
        assert space is not None
        _run_pointwise(machine, op, env, space)

    return step


def _run_pointwise(machine: Machine, op: Op, env: Env, space: Space) -> None:
    from memlab.ir.affine import evaluate

    effects, arguments = machine.contracts.effects(op), op.regions[0].blocks[0].args

    def byte_position(position: int, point: tuple[int, ...]) -> int:
        buffer = env[op.operands[position]]
        element = sum(evaluate(e, point) * stride for e, stride in zip(space.maps[position], buffer.strides))
        return int(buffer.shift + (buffer.offset + element) * element_width(op.operands[position].type))

    for point in product(*map(range, space.extents)):
        env[op] = point
        machine.extra_work += _STEPS_PER_ELEMENT * len(op.operands)
        for position, (argument, operand) in enumerate(zip(arguments, op.operands)):
            if not operand.type.is_buffer:
                env[argument] = env[operand]
            elif position in effects.reads:
                data = trusted(machine, env[operand].allocation)
                env[argument] = codec(argument.type).load(data, byte_position(position, point))
        for position, value in zip(effects.writes, machine.run_region(op.regions[0], env)[1]):
            target = op.operands[position]
            allocation = env[target].allocation
            if type(value) is Unknown:
                allocation.unknown = value
            else:
                data = writable(machine, op, allocation)
                codec(target.type.shaped.element).store(data, byte_position(position, point), value)
