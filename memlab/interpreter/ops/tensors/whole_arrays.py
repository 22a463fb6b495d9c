"""Computing on all the elements of a tensor at once, as a NumPy array."""

from __future__ import annotations

import numpy as np

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadow_arrays import marked, read_marks, write_marks
from memlab.interpreter.core.tensors import new_tensor
from memlab.interpreter.numeric import array_arithmetic
from memlab.interpreter.numeric.arrays import Array, as_array, view_of
from memlab.interpreter.numeric.scalars import is_number
from memlab.interpreter.ops.access import trusted
from memlab.interpreter.ops.batched.lanes import charge, lane_step
from memlab.interpreter.ops.unset.spreading import run_marked
from memlab.interpreter.records.unset import marks_of
from memlab.interpreter.records.values import Env, Step, Tensor
from memlab.ir import I1, Op, Value


def _read(machine: Machine, value: Value, tensor: Tensor) -> Array:
    array = view_of(trusted(machine, tensor.allocation), tensor, value.type)
    array = as_array(array.view(np.uint8), I1) if value.type.element is I1 else array
    return marked(array, read_marks(machine.heap, tensor, value.type))


def _write(machine: Machine, value: Value, tensor: Tensor, items: object) -> None:
    view_of(machine.heap.data(tensor.allocation), tensor, value.type)[...] = as_array(
        items, value.type.element
    )
    write_marks(tensor, value.type, marks_of(items))


def on_arrays(machine: Machine, op: Op) -> Step:
    """An elementwise op whose tensors have one shape."""
    compute = array_arithmetic.select(op) if op.name == "arith.select" else array_arithmetic.elementwise(op)
    first = next(value for value in op.operands if value.type.is_tensor)

    def step(env: Env) -> None:
        made = [new_tensor(machine.heap, op, result, env[first].sizes) for result in op.results]
        for tensor in made:
            machine.heap.data(tensor.allocation)  # meets the memory budget before NumPy allocates
        arrays: Env = {v: _read(machine, v, env[v]) if v.type.is_tensor else env[v] for v in op.operands}
        charge(machine, op, 1, arrays[first].size)
        if any(marks_of(array) is not None for array in arrays.values()):
            run_marked(op, compute, arrays)
        else:
            compute(arrays)
        for result, tensor in zip(op.results, made):
            _write(machine, result, tensor, arrays[result])
            env[result] = tensor

    return step


def generate_at_once(machine: Machine, op: Op, env: Env, tensor: Tensor) -> bool:
    """False, with nothing done, if the body of a `tensor.generate` has to run point by point."""
    body, result = op.regions[0].blocks[0], op.results[0]
    steps = [None if machine.contracts.effects(o).writes else lane_step(machine, o) for o in body.ops[:-1]]
    if None in steps or not is_number(result.type.element):
        return False
    machine.heap.data(tensor.allocation)
    charge(machine, op, len(body.ops), int(np.prod(tensor.sizes)))
    env.update(zip(body.args, np.indices(tensor.sizes, sparse=True)))
    for step in filter(None, steps):
        step(env)
    _write(machine, result, tensor, env[body.ops[-1].operands[0]])
    return True
