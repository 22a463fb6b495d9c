"""Ops that make a tensor from its elements, or compute on each of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.tensors import new_tensor, next_version, part_of
from memlab.interpreter.ops import access
from memlab.interpreter.ops.constants import fill_global
from memlab.interpreter.ops.indexing import values_of
from memlab.interpreter.ops.tensors.copies import (
    as_dense,
    copied,
    from_elements,
    shape_text,
    splat,
    unset_tensor,
    window,
)
from memlab.interpreter.ops.tensors.shapes import check_type
from memlab.interpreter.records.values import Env, Step, Tensor, Unsupported, element_width
from memlab.ir import Op, Value
from memlab.semantics import Role
from memlab.semantics.geometry import mixed

_FEW_POINTS = 64


def result_sizes(op: Op, dynamic: Sequence[Value], env: Env) -> list[int]:
    return values_of(mixed(op.results[0].type.shaped.shape or (), dynamic), env)


def _empty(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        env[op.results[0]] = unset_tensor(machine, op, op.results[0], result_sizes(op, op.operands, env))

    return step


def literal_tensor(machine: Machine, op: Op, value: Value, text: str) -> Tensor:
    """The tensor that an attribute holds. It is decoded when its elements are first needed."""
    sizes = [size or 0 for size in value.type.shaped.shape or ()]
    is_splat = text.startswith("dense<") and text[len("dense<")] not in '[">'
    tensor = new_tensor(machine.heap, op, value, () if is_splat else sizes)
    fill_global(machine, tensor, value.type, text, op)
    return part_of(tensor, 0, sizes, [0] * len(sizes)) if is_splat else tensor


def _constant(machine: Machine, op: Op) -> Step:
    tensor = literal_tensor(machine, op, op.results[0], op.attr("value", lifted=True) or "")
    return lambda env: env.update({op.results[0]: tensor})


def _from_elements(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        items = [env[value] for value in op.operands]
        env[op.results[0]] = from_elements(machine, op, op.results[0], result_sizes(op, (), env), items)

    return step


def _splat(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        sizes = result_sizes(op, op.operands[1:], env)
        env[op.results[0]] = splat(machine, op, op.results[0], sizes, env[op.operands[0]])

    return step


def _insert(machine: Machine, op: Op) -> Step:
    (item, target), result = op.operands[:2], op.results[0]
    locate, write = access.locator(machine, op, "write"), access.element_writer(machine, op, item.type)
    width = element_width(result.type)

    def step(env: Env) -> None:
        old = env[target] = as_dense(machine, op, target, env[target])
        _, position = locate(env)
        env[result] = next_version(machine.heap, op, result, old, position, position + width)
        write(env[result].allocation, position, env[item])

    return step


def _compute_at(machine: Machine, op: Op, env: Env, tensor: Tensor, points: Iterable[Sequence[int]]) -> None:
    """Run the op's body for each of these elements."""
    result, region = op.results[0], op.regions[0]
    write, width = access.element_writer(machine, op, result.type.element), element_width(result.type)
    for point in points:
        env.update(zip(region.blocks[0].args, point))
        (item,) = machine.run_region(region, env)[1]
        write(tensor.allocation, window(tensor, point, ()).offset * width, item)


def _generate(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        tensor = new_tensor(machine.heap, op, op.results[0], result_sizes(op, op.operands, env))
        env[op.results[0]] = tensor
        if math.prod(tensor.sizes) > _FEW_POINTS:
            from memlab.interpreter.ops.tensors.whole_arrays import generate_at_once

            if generate_at_once(machine, op, env, tensor):
                return
        _compute_at(machine, op, env, tensor, product(*map(range, tensor.sizes)))

    return step


def _pad(machine: Machine, op: Op) -> Step:
    result, body, (_, *dynamic) = op.results[0], op.regions[0].blocks[0], op.segments()
    before, after = map(mixed, map(op.integers, ("static_low", "static_high")), dynamic)
    is_uniform = body.ops[-1].operands[0] not in body.args and all(
        machine.contracts.effects(inner).role is Role.CONSTANT for inner in body.ops[:-1]
    )

    def step(env: Env) -> None:
        source, low, high = env[op.operands[0]], values_of(before, env), values_of(after, env)
        if min([*low, *high], default=0) < 0:
            raise Unsupported("its padding is negative")
        sizes = [sum(parts) for parts in zip(low, source.sizes, high)]
        if is_uniform:
            (item,) = machine.run_region(op.regions[0], env)[1]
            tensor = copied(machine, op, result, splat(machine, op, result, sizes, item))
        else:
            tensor = new_tensor(machine.heap, op, result, sizes)
            inside = [range(start, start + size) for start, size in zip(low, source.sizes)]
            points = product(*map(range, sizes))
            _compute_at(
                machine, op, env, tensor, (p for p in points if not all(map(range.__contains__, inside, p)))
            )
        check_type(machine, op, result, tensor)
        access.copy_contents(machine, op, result, source, window(tensor, low, source.sizes))
        env[result] = tensor

    return step


def elementwise(machine: Machine, op: Op) -> Step:
    from memlab.interpreter.ops.tensors.whole_arrays import on_arrays

    compute, tensors = on_arrays(machine, op), [value for value in op.operands if value.type.is_tensor]

    def step(env: Env) -> None:
        sizes = list(env[tensors[0]].sizes)
        for value in tensors:
            if list(env[value].sizes) != sizes:
                shapes = f"{shape_text(sizes)} and {shape_text(env[value].sizes)}"
                machine.heap.out_of_bounds(f"{op.name} takes tensors of shapes {shapes}", op, env[value])
        compute(env)

    return step


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    "arith.constant": _constant,
    "tensor.empty": _empty,
    "tensor.from_elements": _from_elements,
    "tensor.splat": _splat,
    "tensor.extract": access.load,
    "tensor.insert": _insert,
    "tensor.generate": _generate,
    "tensor.pad": _pad,
}
