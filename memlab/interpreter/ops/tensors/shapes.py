"""Ops that slice, reshape, join or tile tensors. Where they can, they give a view of the same storage."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import product

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.tensors import new_tensor, next_version, part_of
from memlab.interpreter.numeric.layout import mismatch
from memlab.interpreter.ops.access import check_whole, copy_contents, read_elements
from memlab.interpreter.ops.indexing import values_of
from memlab.interpreter.ops.tensors.copies import as_dense, copied, shape_text, splat, window
from memlab.interpreter.records.values import Buffer, Env, Step, Stop, Tensor, Unknown, element_width
from memlab.ir import Op, Value, attributes
from memlab.semantics.dialects import DEFINITIONS
from memlab.semantics.geometry import Descriptor, Numbers, mixed, slice_of, slice_problem


def check_type(machine: Machine, op: Op, value: Value, tensor: Tensor, problem: str = "") -> None:
    """No op can go on with a tensor of another shape than its type has, so this ends the run."""
    if problem := problem or mismatch(value.type, tensor.sizes, (), 0):
        machine.bad_layout(op, value, tensor, problem)
        raise Stop(f"{value!r} is no {value.type}", op)


def _view(machine: Machine, op: Op, env: Env, source: Tensor, like: str) -> None:
    """The result lies in its source as that of the memref op `like` does."""
    geometry, result = DEFINITIONS[like].view, op.results[0]
    assert geometry and geometry.descriptor
    numbers = Numbers(env.__getitem__, lambda value: read_elements(machine, op, value, env), lambda x: x)
    view = geometry.descriptor(op, Descriptor(source.offset, source.sizes, source.strides), numbers)
    assert view is not None
    env[result] = part_of(source, view.offset, [int(size) for size in view.sizes], view.strides)
    check_type(machine, op, result, env[result], view.problem)


def _reshape(machine: Machine, op: Op) -> Step:
    like = op.name.replace("tensor.", "memref.")
    return lambda env: _view(
        machine, op, env, as_dense(machine, op, op.results[0], env[op.operands[0]]), like
    )


def _cast(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        check_type(machine, op, op.results[0], env[op.operands[0]])
        env[op.results[0]] = env[op.operands[0]]

    return step


def _slice(machine: Machine, op: Op, value: Value, whole: Tensor, numbers: Sequence[Sequence[int]]) -> Tensor:
    """The part at these offsets, sizes and strides, which must lie within the whole."""
    offsets, sizes, steps = numbers
    if problem := slice_problem(op, value, numbers, whole.sizes):
        machine.heap.out_of_bounds(problem, op, whole)
    strides = [stride * step for stride, step in zip(whole.strides, steps)]
    return part_of(whole, window(whole, offsets, sizes).offset, sizes, strides)


def _extract_slice(machine: Machine, op: Op) -> Step:
    source, places = op.operands[0], slice_of(op)

    def step(env: Env) -> None:
        _slice(machine, op, source, env[source], [values_of(group, env) for group in places])
        _view(machine, op, env, env[source], "memref.subview")

    return step


def _without_unit_axes(tensor: Buffer) -> Tensor:
    kept = [axis for axis, size in enumerate(tensor.sizes) if size != 1]
    return part_of(tensor, tensor.offset, [tensor.sizes[i] for i in kept], [tensor.strides[i] for i in kept])


def copy_into(machine: Machine, op: Op, value: Value, source: Buffer, target: Buffer) -> None:
    """Axes of size 1 aside, the two must have one shape."""
    old, new = _without_unit_axes(source), _without_unit_axes(target)
    if list(old.sizes) != list(new.sizes):
        problem = f"{op.name} puts a tensor of shape {shape_text(source.sizes)} in a place of shape "
        machine.heap.out_of_bounds(problem + shape_text(target.sizes), op, target)
    copy_contents(machine, op, value, old, new)


def _insert_slice(machine: Machine, op: Op) -> Step:
    """A parallel insertion has no result: it updates the shared output of its `scf.forall`."""
    (source, target), places = op.operands[:2], slice_of(op)
    result, width = (op.results or [target])[0], element_width(target.type)

    def step(env: Env) -> None:
        if unknown := [env[value] for value in op.operands if type(env[value]) is Unknown]:
            env[result] = unknown[0]
            return
        whole = as_dense(machine, op, result, env[target])
        part = _slice(machine, op, target, whole, [values_of(group, env) for group in places])
        inserted = env[source]
        if inserted.allocation is whole.allocation:
            inserted = copied(machine, op, result, inserted)
        low, high = part.reach() if 0 not in part.sizes else (0, -1)
        env[result] = new = next_version(machine.heap, op, result, whole, low * width, (high + 1) * width)
        copy_into(machine, op, result, inserted, part_of(new, part.offset, part.sizes, part.strides))

    return step


def _concat(machine: Machine, op: Op) -> Step:
    result, axis = op.results[0], attributes.integer(op.attr("dim") or "0")

    def step(env: Env) -> None:
        parts, offsets = [env[value] for value in op.operands], [0] * len(result.type.shaped.shape or ())
        sizes = list(parts[0].sizes)
        sizes[axis] = sum(part.sizes[axis] for part in parts)
        whole = env[result] = new_tensor(machine.heap, op, result, sizes)
        check_type(machine, op, result, whole)
        for part in parts:
            sizes[axis] = part.sizes[axis]
            copy_into(machine, op, result, part, window(whole, offsets, sizes))
            offsets[axis] += part.sizes[axis]

    return step


def _tiling(
    machine: Machine, op: Op, env: Env, packed: Buffer
) -> tuple[list[int], Callable[[Tensor], Tensor]]:
    """The shape that a packed tensor has untiled, and how to view a tensor of that shape as packed."""
    tiled = op.integers("inner_dims_pos")
    rank = len(packed.sizes) - len(tiled)
    static = op.integers("static_inner_tiles")
    dynamic = op.operands[len(op.operands) - sum(size < 0 for size in static) :]
    if (asked := list(values_of(mixed(static, dynamic), env))) != (found := list(packed.sizes[rank:])):
        machine.heap.out_of_bounds(
            f"{op.name} takes tiles of sizes {asked}, but they have {found}", op, packed
        )
    order, tiles = op.integers("outer_dims_perm") or range(rank), dict(zip(tiled, packed.sizes[rank:]))
    sizes = [packed.sizes[order.index(axis)] * tiles.get(axis, 1) for axis in range(rank)]

    def as_packed(plain: Tensor) -> Tensor:
        outer = [plain.strides[axis] * tiles.get(axis, 1) for axis in order]
        return part_of(plain, plain.offset, packed.sizes, outer + [plain.strides[axis] for axis in tiled])

    return sizes, as_packed


def _relayout(machine: Machine, op: Op, compute: Callable[[Env], Tensor]) -> Step:
    """On tensors the op gives what it computes, and on buffers it writes that to its second operand."""
    if op.results:
        return lambda env: env.update({op.results[0]: compute(env)})

    def step(env: Env) -> None:
        machine.touch_operands(op, env)
        for value in op.operands[:2]:
            check_whole(machine, op, value, env[value])
        copy_into(machine, op, op.operands[1], compute(env), env[op.operands[1]])

    return step


def _pack(machine: Machine, op: Op) -> Step:
    (source, target), padding, result = op.operands[:2], op.segments()[2], (op.results or op.operands[1:])[0]

    def packed(env: Env) -> Tensor:
        plain, (sizes, as_packed) = env[source], _tiling(machine, op, env, env[target])
        if list(plain.sizes) != sizes:
            if not padding:
                problem = f"{op.name} has no padding value, and reads sizes {sizes} from {list(plain.sizes)}"
                machine.heap.out_of_bounds(problem, op, plain)
            padded = copied(machine, op, result, splat(machine, op, result, sizes, env[padding[0]]))
            ones = [1] * len(sizes)
            part = _slice(machine, op, target, padded, ([0] * len(sizes), plain.sizes, ones))
            copy_contents(machine, op, result, plain, part)
            plain = padded
        return as_packed(plain)

    return _relayout(machine, op, packed)


def _unpack(machine: Machine, op: Op) -> Step:
    (source, target), result = op.operands[:2], (op.results or op.operands[1:])[0]

    def unpacked(env: Env) -> Tensor:
        sizes, as_packed = _tiling(machine, op, env, env[source])
        padded = new_tensor(machine.heap, op, result, sizes)
        copy_contents(machine, op, result, env[source], as_packed(padded))
        return _slice(machine, op, source, padded, ([0] * len(sizes), env[target].sizes, [1] * len(sizes)))

    return _relayout(machine, op, unpacked)


def _gather_or_scatter(machine: Machine, op: Op) -> Step:
    """Each row of the last operand names a slice of the whole. The other tensor has one part for each."""
    is_gather, result, indices = op.name == "tensor.gather", op.results[0], op.operands[-1]
    axes, name = op.integers("gather_dims" if is_gather else "scatter_dims"), op.operands[-2]

    def step(env: Env) -> None:
        whole = env[name] if is_gather else copied(machine, op, result, env[name])
        *outer, _ = env[indices].sizes
        sizes = [1 if axis in axes else size for axis, size in enumerate(whole.sizes)]
        is_reduced = len(result.type.shaped.shape or ()) < len(outer) + len(sizes)
        inner = [size for axis, size in enumerate(sizes) if not (is_reduced and axis in axes)]
        parts = new_tensor(machine.heap, op, result, outer + inner) if is_gather else env[op.operands[0]]
        _slice(machine, op, indices, parts, ([0] * len(outer), outer, [1] * len(outer)))
        coordinates = iter(read_elements(machine, op, indices, env))
        for point in product(*map(range, outer)):
            at = {axis: next(coordinates) for axis in axes}
            offsets = [at.get(axis, 0) for axis in range(len(sizes))]
            there = _slice(machine, op, name, whole, (offsets, sizes, [1] * len(sizes)))
            here = window(parts, point, [1] * len(outer) + list(parts.sizes[len(outer) :]))
            copy_into(machine, op, result, *((there, here) if is_gather else (here, there)))
        machine.extra_work += math.prod(outer) * len(sizes)
        env[result] = parts if is_gather else whole

    return step


BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    **dict.fromkeys(("tensor.cast", "tensor.bitcast"), _cast),
    **dict.fromkeys(("tensor.expand_shape", "tensor.collapse_shape", "tensor.reshape"), _reshape),
    **dict.fromkeys(("tensor.insert_slice", "tensor.parallel_insert_slice"), _insert_slice),
    **dict.fromkeys(("tensor.gather", "tensor.scatter"), _gather_or_scatter),
    **dict.fromkeys(("linalg.pack", "tensor.pack"), _pack),
    **dict.fromkeys(("linalg.unpack", "tensor.unpack"), _unpack),
    "tensor.extract_slice": _extract_slice,
    "tensor.concat": _concat,
}
