"""linalg's structured ops. Small ones, and those whose order of work shows, run one point at a time."""

from __future__ import annotations

import math
from itertools import product

from memlab.interpreter.core.machine import ARRAY_OP_STEPS, Machine
from memlab.interpreter.numeric.scalars import is_data
from memlab.interpreter.ops.access import element_reader, element_writer, trusted
from memlab.interpreter.ops.indexing import OPERATORS
from memlab.interpreter.ops.iteration_space import Operands, Space, check_operands
from memlab.interpreter.ops.tensors.copies import copied
from memlab.interpreter.records.values import (
    Env,
    Step,
    Unsupported,
    element_width,
    has_descriptor,
    unknown_part,
)
from memlab.ir import Op
from memlab.semantics.selectors import positions

_FEW_POINTS = 16
_STEPS_PER_ELEMENT = 4


def build(machine: Machine, op: Op) -> Step:
    contract = machine.contracts.effects(op).contract
    reads, writes = (
        [i for i in positions(selector, op, op.operands) if has_descriptor(op.operands[i])]
        for selector in (contract.reads, contract.writes)
    )
    destinations = [position for position in writes if op.operands[position].type.is_tensor]
    if any(value.type.is_buffer and not is_data(value.type.shaped.element) for value in op.operands):
        raise Unsupported("its buffers do not hold numbers")

    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        machine.extra_work += ARRAY_OP_STEPS * len(op.operands)
        space = check_operands(machine, op, env)
        operands = Operands([env[operand] for operand in op.operands], reads, writes)
        for position, held in enumerate(operands.held):
            if position in reads:
                trusted(machine, held.allocation)
            if unknown_part(held) is not None:
                raise TypeError("an operand is not known")
        for position, result in zip(destinations, op.results):
            env[result] = operands.held[position] = copied(machine, op, result, operands.held[position])
        if space and 0 in space.extents:
            return
        if space is None or math.prod(space.extents) > _FEW_POINTS:
            from memlab.interpreter.ops.batched.structured_arrays import run_at_once

            if run_at_once(machine, op, env, operands, space):
                return
        assert space is not None
        _run_pointwise(machine, op, env, operands, space)

    return step


def _run_pointwise(machine: Machine, op: Op, env: Env, operands: Operands, space: Space) -> None:
    from memlab.ir.affine import evaluate

    held, arguments = operands.held, op.regions[0].blocks[0].args
    readers = {i: element_reader(machine, op.operands[i].type.element) for i in operands.reads}
    writers = {i: element_writer(machine, op, op.operands[i].type.element) for i in operands.writes}

    def byte_position(position: int, point: tuple[int, ...]) -> int:
        buffer = held[position]
        element = sum(
            evaluate(e, point, OPERATORS) * stride for e, stride in zip(space.maps[position], buffer.strides)
        )
        return int(buffer.shift + (buffer.offset + element) * element_width(op.operands[position].type))

    for point in product(*map(range, space.extents)):
        env[op] = point
        machine.extra_work += _STEPS_PER_ELEMENT * len(op.operands)
        for position, (argument, operand) in enumerate(zip(arguments, op.operands)):
            if not has_descriptor(operand):
                env[argument] = held[position]
            elif position in operands.reads:
                env[argument] = readers[position](held[position].allocation, byte_position(position, point))
        for position, value in zip(operands.writes, machine.run_region(op.regions[0], env)[1]):
            writers[position](held[position].allocation, byte_position(position, point), value)
