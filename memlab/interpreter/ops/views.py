"""Ops that make a new descriptor for an existing allocation, or read one. None of them touches the buffer."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.numeric.layout import merge_axes, row_major, split_axis
from memlab.interpreter.ops.access import read_elements
from memlab.interpreter.ops.indexing import map_of, mixed
from memlab.interpreter.records.values import Buffer, Env, Step, Unsupported, element_width, unknown_part
from memlab.ir import Op, Type, attributes
from memlab.ir.attributes import DYNAMIC
from memlab.ir.syntax import split_list

# Adjusts a copy of the source's descriptor, and may say what is wrong with the result.
Reshape = Callable[[Machine, Op, Env, Buffer], str | None]


def _view(reshape: Reshape) -> Callable[[Machine, Op], Step]:
    def build(machine: Machine, op: Op) -> Step:
        pairs = [(op.results[r], op.operands[o]) for r, o in machine.contracts.effects(op).views]
        if not pairs:
            raise Unsupported("it is supported only on buffers")

        def step(env: Env) -> None:
            for result, source in pairs:
                view = env[result] = env[source].renamed(result, op, "view")
                machine.bad_layout(op, result, view, reshape(machine, op, env, view) or "")
                machine.check_layout(op, result, view)
                machine.heap.note_view(op, result, view)

        return step

    return build


def _offsets_sizes_strides(op: Op, env: Env) -> list[list[int]]:
    names = ("static_offsets", "static_sizes", "static_strides")
    return [mixed(op.integers(name), group, env) for name, group in zip(names, op.segments()[1:])]


def _subview(machine: Machine, op: Op, env: Env, view: Buffer) -> None:
    offsets, sizes, steps = _offsets_sizes_strides(op, env)
    view.offset = view.offset + sum(offset * stride for offset, stride in zip(offsets, view.strides))
    kept = _kept_axes(
        op.operands[0].type, op.results[0].type, op.integers("static_sizes"), op.integers("static_strides")
    )
    view.sizes, view.strides = [sizes[i] for i in kept], [view.strides[i] * steps[i] for i in kept]


@lru_cache(maxsize=1 << 12)
def _kept_axes(source: Type, result: Type, sizes: Sequence[int], steps: Sequence[int]) -> Sequence[int]:
    """Which axes a rank-reducing subview keeps. Among axes of size 1, the strides tell."""
    shape = result.shaped.shape or ()
    old, new = source.shaped.strided, result.shaped.strided
    if old is None or new is None:
        raise Unsupported("its layout is not strided")
    strides = [None if a is None or b == DYNAMIC else a * b for a, b in zip(old[0], steps)]
    kept: list[int] = []
    for by_stride in (True, False):
        kept = []
        for axis, size in enumerate(sizes):
            at = len(kept)
            fits = at < len(shape) and shape[at] == 1 and (not by_stride or new[0][at] == strides[axis])
            if size != 1 or fits:
                kept.append(axis)
        if len(kept) == len(shape):
            break
    return kept


def _reinterpret(machine: Machine, op: Op, env: Env, view: Buffer) -> None:
    (view.offset,), view.sizes, view.strides = _offsets_sizes_strides(op, env)


def _shift(machine: Machine, op: Op, env: Env, view: Buffer) -> None:
    shape = [DYNAMIC if size is None else size for size in op.results[0].type.shaped.shape or ()]
    view.shift += env[op.operands[1]]
    view.sizes = mixed(shape, op.operands[2:], env)
    view.offset, view.strides = 0, row_major(view.sizes)


def _groups(op: Op) -> list[tuple[int, ...]]:
    return [attributes.integers(group) for group in split_list((op.attr("reassociation") or "[]")[1:-1])]


def _expand(machine: Machine, op: Op, env: Env, view: Buffer) -> str:
    sizes = mixed(op.integers("static_output_shape"), op.operands[1:], env)
    parts = [[sizes[axis] for axis in group] for group in _groups(op)]
    strides = [s for stride, part in zip(view.strides, parts) for s in split_axis(stride, part)]
    old, view.sizes, view.strides = view.sizes, sizes, strides or [1] * len(sizes)
    _adopt_static_strides(op, view)
    for axis, (size, part) in enumerate(zip(old, parts)):
        if type(size * math.prod(part)) is int and size != math.prod(part):
            return f"axis {axis}: size {size} cannot be split into {' x '.join(map(str, part))}"
    return ""


def _collapse(machine: Machine, op: Op, env: Env, view: Buffer) -> str:
    unknown = unknown_part(Buffer(view.allocation, 0, 0, view.sizes, view.strides, view.name))
    if unknown is None:
        merged = [merge_axes(view.sizes, view.strides, group) for group in _groups(op)]
    else:
        merged = [(math.prod(view.sizes[i] for i in group), unknown, "") for group in _groups(op)]  # type: ignore[misc]
    view.sizes, view.strides = [m[0] for m in merged], [m[1] for m in merged]
    _adopt_static_strides(op, view)
    return next((problem for *_, problem in merged if problem), "")


def _adopt_static_strides(op: Op, view: Buffer) -> None:
    """The stride of an axis of size 1 is free, and compiled code takes it from the type."""
    if form := op.results[0].type.shaped.strided:
        axes = zip(view.sizes, view.strides, form[0])
        view.strides = [
            static if static is not None and type(size) is int and size == 1 else stride
            for size, stride, static in axes
        ]


def _transpose(machine: Machine, op: Op, env: Env, view: Buffer) -> None:
    order = map_of(op, "permutation")
    view.sizes, view.strides = order.apply(view.sizes), order.apply(view.strides)


def _reshape(machine: Machine, op: Op, env: Env, view: Buffer) -> str:
    before = math.prod(view.sizes)
    view.sizes = read_elements(machine, op, op.operands[1], env)
    view.strides = row_major(view.sizes)
    after = math.prod(view.sizes)
    return "" if type(before) is not int or before == after else f"it has {before} elements, not {after}"


def _vector_cast(machine: Machine, op: Op, env: Env, view: Buffer) -> None:
    view.shift += view.offset * element_width(op.operands[0].type)
    view.offset, view.sizes = 0, [size or 0 for size in op.results[0].type.shaped.shape or ()]
    view.strides = row_major(view.sizes)


def _same(machine: Machine, op: Op, env: Env, view: Buffer) -> None:
    if element_width(op.operands[0].type) != element_width(op.results[0].type):
        view.allocation.unknown = machine.outside.unknown(op, "changes the width of a buffer's elements")


def _metadata(machine: Machine, op: Op, env: Env, view: Buffer) -> None:
    env.update(zip(op.results[1:], (view.offset, *view.sizes, *view.strides)))
    view.offset, view.sizes, view.strides = 0, (), ()


def _query(answer: Callable[[Op, Env, Buffer], int]) -> Callable[[Machine, Op], Step]:
    def build(machine: Machine, op: Op) -> Step:
        def step(env: Env) -> None:
            env[op.results[0]] = answer(op, env, env[op.operands[0]])

        return step

    return build


def _dim(op: Op, env: Env, buffer: Buffer) -> int:
    axis: int = env[op.operands[1]]
    if not 0 <= axis < len(buffer.sizes):
        raise Unsupported(f"the buffer has no axis {axis}")
    return buffer.sizes[axis]


def address(machine: Machine, op: Op) -> Step:
    def step(env: Env) -> None:
        buffer = env[op.operands[0]]
        machine.has_raw_pointers = True
        env[op.results[0]] = buffer.allocation.address + buffer.shift

    return step


CASTS = (
    *("memref.cast", "memref.memory_space_cast", "memref.assume_alignment", "memref.distinct_objects"),
    *("builtin.unrealized_conversion_cast", "arith.bitcast", "arith.index_cast", "arith.index_castui"),
)
BUILDERS: dict[str, Callable[[Machine, Op], Step]] = {
    "memref.subview": _view(_subview),
    "memref.reinterpret_cast": _view(_reinterpret),
    "memref.view": _view(_shift),
    "memref.expand_shape": _view(_expand),
    "memref.collapse_shape": _view(_collapse),
    "memref.transpose": _view(_transpose),
    "memref.reshape": _view(_reshape),
    "memref.extract_strided_metadata": _view(_metadata),
    "vector.type_cast": _view(_vector_cast),
    **dict.fromkeys(CASTS, _view(_same)),
    "memref.dim": _query(_dim),
    "memref.rank": _query(lambda op, env, buffer: len(buffer.sizes)),
}
