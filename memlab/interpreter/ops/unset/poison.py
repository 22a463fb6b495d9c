"""`ub.poison` gives a value that nothing has set. Compilers use it for lanes that they will fill or drop."""

from __future__ import annotations

from typing import Any

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import number_of
from memlab.interpreter.numeric.scalars import fitter, is_data, is_dense_tensor
from memlab.interpreter.ops.tensors.copies import unset_tensor
from memlab.interpreter.records.unset import Origin, marked_number
from memlab.interpreter.records.values import Env, Step
from memlab.ir import Op, Type


def has_unset_form(type_: Type) -> bool:
    return is_data(type_) or (is_dense_tensor(type_) and type_.shaped.element_count is not None)


def _value(machine: Machine, op: Op) -> Any:
    result = op.results[0]
    if result.type.is_tensor:
        return unset_tensor(machine, op, result, [size or 0 for size in result.type.shaped.shape or ()])
    mark = number_of(machine.heap, Origin(op, result))
    if not result.type.is_vector:
        return marked_number(fitter(result.type)(0), mark)
    from memlab.interpreter.core.shadow_arrays import marked
    from memlab.interpreter.numeric.arrays import vector_from

    return marked(vector_from(0, result.type), mark)


def poison(machine: Machine, op: Op) -> Step:
    value = _value(machine, op)

    def step(env: Env) -> None:
        env[op.results[0]] = value
        machine.note_unset_value()

    return step
