"""Where tensors meet memory: the tensor ops of `bufferization`, and the globals of `ml_program`."""

from __future__ import annotations

from collections.abc import Callable

from memlab.interpreter.core.allocation import new_buffer
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.tensors import new_tensor
from memlab.interpreter.numeric.scalars import literal
from memlab.interpreter.ops.access import check_whole, copy_contents
from memlab.interpreter.ops.tensors.copies import copied, unset_tensor
from memlab.interpreter.ops.tensors.elements import literal_tensor, result_sizes
from memlab.interpreter.ops.tensors.shapes import check_type, copy_into
from memlab.interpreter.records.values import Env, Step, Unknown, Unsupported
from memlab.ir import Op
from memlab.semantics import GLOBAL


def _alloc_tensor(machine: Machine, op: Op) -> Step:
    (dynamic, original, _), result = op.segments(), op.results[0]

    def step(env: Env) -> None:
        if original:
            env[result] = copied(machine, op, result, env[original[0]])
        else:
            env[result] = unset_tensor(machine, op, result, result_sizes(op, dynamic, env))

    return step


def _to_tensor(machine: Machine, op: Op) -> Step:
    """The tensor keeps the elements that the buffer has now."""
    source, result = op.operands[0], op.results[0]

    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        check_whole(machine, op, source, env[source])
        env[result] = copied(machine, op, result, env[source])

    return step


def _to_buffer(machine: Machine, op: Op) -> Step:
    source, result = op.operands[0], op.results[0]

    def step(env: Env) -> None:
        env[result] = new_buffer(machine.heap, op, result, GLOBAL, env[source].sizes)
        copy_contents(machine, op, source, env[source], env[result])

    return step


def _materialize(machine: Machine, op: Op) -> Step:
    source, target = op.operands

    def step(env: Env) -> None:
        if op.results:
            place = env[op.results[0]] = new_tensor(machine.heap, op, op.results[0], env[target].sizes)
        else:
            place = env[target]
            machine.touch_operands(op, env)
            check_whole(machine, op, target, place)
        copy_into(machine, op, source, env[source], place)

    return step


def _definition(machine: Machine, op: Op) -> Op:
    definition = machine.symbols.lookup(op, op.attr("global") or "")
    if definition is None:
        raise Unsupported(f"{op.attr('global')} is not defined")
    return definition


def _global_load(machine: Machine, op: Op) -> Step:
    definition, result = _definition(machine, op), op.results[0]
    text = definition.attr("value") or "#"
    if text.startswith("#"):
        first: object = Unknown(op, f"the value of {op.attr('global')} is not in the file")
    elif result.type.is_tensor:
        first = literal_tensor(machine, op, result, text)
    else:
        first = literal(text.partition(" : ")[0], result.type)

    def step(env: Env) -> None:
        env[result] = machine.globals.get(definition, first)
        if result.type.is_tensor:
            check_type(machine, op, result, env[result])

    return step


def _global_store(machine: Machine, op: Op) -> Step:
    definition = _definition(machine, op)
    return lambda env: machine.globals.update({definition: env[op.operands[0]]})


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    "bufferization.alloc_tensor": _alloc_tensor,
    "bufferization.to_tensor": _to_tensor,
    **dict.fromkeys(("bufferization.to_buffer", "bufferization.to_memref"), _to_buffer),
    "bufferization.materialize_in_destination": _materialize,
}
GLOBAL_BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    **dict.fromkeys(("ml_program.global_load", "ml_program.global_load_const"), _global_load),
    "ml_program.global_store": _global_store,
}
