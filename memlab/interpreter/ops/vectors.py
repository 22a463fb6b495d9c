"""Vector ops that do not touch memory. Axes count from the end, so that leading ones pass through."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadow_arrays import marked
from memlab.interpreter.numeric.arithmetic import FUNCTIONS, combiner, numbers
from memlab.interpreter.numeric.array_arithmetic import apply, select
from memlab.interpreter.numeric.arrays import Array, as_array, dtype_of, settled, vector_shape
from memlab.interpreter.numeric.scalars import fitter, struct_of
from memlab.interpreter.ops import vector_access
from memlab.interpreter.ops.indexing import values_of
from memlab.interpreter.ops.unset.spreading import selected
from memlab.interpreter.records.values import Env, Step, Unsupported
from memlab.ir import Op, Type, attributes
from memlab.semantics.dialects.linalg import decode_maps
from memlab.semantics.geometry import mixed


def _rank(op: Op, operand: int = 0) -> int:
    return len(vector_shape(op.operands[operand].type))


def _shape(op: Op) -> tuple[int, ...]:
    return vector_shape(op.results[0].type)


def _leading(op: Op, x: Array) -> tuple[int, ...]:
    return tuple(x.shape[: x.ndim - _rank(op)])


def _broadcast(op: Op, x: Array) -> Array:
    if not x.ndim:
        return x.repeat(math.prod(_shape(op))).reshape(_shape(op))
    lead, own = _leading(op, x), vector_shape(op.operands[0].type)
    return np.broadcast_to(
        x.reshape(*lead, *[1] * (len(_shape(op)) - len(own)), *own) if _shape(op) else x, lead + _shape(op)
    )


def _place(op: Op, dynamic: Sequence[Array], vector: Type) -> tuple[Any, ...]:
    names = op.operands[len(op.operands) - len(dynamic) :]
    places = mixed(op.integers("static_position"), names)
    position = [int(i) for i in values_of(places, dict(zip(names, dynamic)))]
    shape = vector_shape(vector)
    if not all(0 <= i < size for i, size in zip(position, shape)):
        raise Unsupported(f"position {position} lies outside {vector}, which gives poison")
    return (..., *position, *[slice(None)] * (len(shape) - len(position)))


def _insert(op: Op, part: Array, whole: Array, *dynamic: Array) -> Array:
    lead = np.broadcast_shapes(_leading(op, part), whole.shape[: whole.ndim - len(_shape(op))])
    result = np.broadcast_to(whole, lead + _shape(op)).copy()
    result[_place(op, dynamic, op.results[0].type)] = part
    return result


def _extract_slice(op: Op, x: Array) -> Array:
    return x[tuple(slice(at, at + size) for at, size in zip(op.integers("offsets"), op.integers("sizes")))]


def _insert_slice(op: Op, part: Array, whole: Array) -> Array:
    result, sizes = whole.copy(), (1,) * (whole.ndim - part.ndim) + part.shape
    result[tuple(slice(at, at + size) for at, size in zip(op.integers("offsets"), sizes))] = part
    return result


def _transpose(op: Op, x: Array) -> Array:
    lead = len(_leading(op, x))
    return x.transpose(*range(lead), *(lead + axis for axis in op.integers("permutation")))


def _mask(op: Op, *bounds: Array) -> Array:
    shape = _shape(op)
    lanes = np.indices(shape, sparse=True) if shape else [np.asarray(0)]
    spread = (..., *[None] * len(shape))
    inside = reduce(np.logical_and, (lane < np.asarray(bound)[spread] for lane, bound in zip(lanes, bounds)))
    return np.broadcast_to(inside, np.broadcast_shapes(np.shape(inside), shape))


def _kind(op: Op) -> tuple[Callable[..., Any], Type]:
    """The function of the arithmetic table by which the op combines lanes, and their type."""
    element = op.results[0].type.element
    kind = (op.attr("kind") or "<add>").rpartition("<")[2][:-1]
    return combiner(kind + "f" * (kind in ("add", "mul") and not element.is_integer), element), element


def _combiner(op: Op) -> Callable[[Array, Array], Array]:
    return partial(apply, *_kind(op))


def _fold(op: Op, x: Array, start: Array | None, mask: Array | None) -> Array:
    """Combine along the last axis in order, as compiled code does."""
    function, element = _kind(op)
    is_one_row = mask is None and x.ndim == 1 and (start is None or not start.ndim)
    if is_one_row and struct_of(element) and not element.is_unsigned:
        # Python is quicker than NumPy with one number at a time.
        fit, kit, first = fitter(element), numbers(element), [] if start is None else [start.item()]
        return reduce(lambda a, b: fit(function(kit, a, b)), first + x.tolist())
    combine, seen = partial(apply, function, element), np.asarray(start is not None)
    if mask is None:
        return reduce(combine, [start] * (start is not None) + list(np.moveaxis(x, -1, 0)))
    total = x[..., 0] if start is None else start
    for lane in range(x.shape[-1]):
        active = mask[..., lane]
        total = np.where(active, np.where(seen, combine(total, x[..., lane]), x[..., lane]), total)
        seen = seen | active
    if not np.all(seen):
        raise Unsupported("every lane is masked off")
    return total


def _reduction(op: Op, x: Array, start: Array | None = None, mask: Array | None = None) -> Array:
    return _fold(op, np.atleast_1d(x), start, mask)


def _to_last(x: Array, axes: Sequence[int]) -> Array:
    moved = np.moveaxis(x, list(axes), list(range(-len(axes), 0)))
    return moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)


def _multi_reduction(op: Op, x: Array, start: Array, mask: Array | None = None) -> Array:
    axes = sorted(op.integers("reduction_dims"))
    return _fold(op, _to_last(x, axes), start, None if mask is None else _to_last(mask, axes))


def _product(op: Op, a: Array, b: Array) -> Array:
    return apply(FUNCTIONS["arith.mulf"], op.results[0].type.element, a, b)


def _outer_product(op: Op, a: Array, b: Array, start: Array | None = None) -> Array:
    product = _product(op, a[..., None], b[..., None, :]) if _rank(op, 1) else _product(op, a, b[..., None])
    return product if start is None else _combiner(op)(product, start)


def _contract(op: Op, a: Array, b: Array, start: Array, mask: Array | None = None) -> Array:
    maps = decode_maps(op.attr("indexing_maps") or "")
    left, right, kept = ([e[1] for e in mapping if not isinstance(e, int)] for mapping in maps)
    order = kept + sorted({*left, *right} - set(kept))

    def aligned(x: Array, axes: list[int]) -> Array:
        x = x.transpose([axes.index(axis) for axis in order if axis in axes])
        return x[tuple(slice(None) if axis in axes else None for axis in order)]

    product, summed = _product(op, aligned(a, left), aligned(b, right)), range(len(kept), len(order))
    return _fold(
        op,
        _to_last(product, summed),
        start,
        None if mask is None else _to_last(mask.transpose(order), summed),
    )


def _bitcast(op: Op, x: Array) -> Array:
    old, new = (value.type.element for value in (op.operands[0], op.results[0]))
    raw = np.ascontiguousarray(x).view(np.uint8).reshape(-1, x.itemsize)
    bits = np.unpackbits(raw, axis=1, count=old.bits, bitorder="little").reshape(-1, new.bits or 0)
    padded = np.pad(bits, ((0, 0), (0, 8 * dtype_of(new).itemsize - bits.shape[1])))
    return np.packbits(padded, axis=1, bitorder="little").view(dtype_of(new)).reshape(_shape(op))


def _scan(op: Op, x: Array, start: Array) -> list[Array]:
    axis = attributes.integer(op.attr("reduction_dim") or "0")
    slices, combine = list(np.moveaxis(x, axis, 0)), _combiner(op)
    totals = [slices.pop(0)] if op.attr("inclusive") == "true" else [start]
    for item in slices[: x.shape[axis] - 1]:
        totals.append(combine(totals[-1], item))
    return [np.stack(totals, axis), totals[-1]]


# These take any leading axes.
LANEWISE: dict[str, Callable[..., Any]] = {
    "vector.broadcast": _broadcast,
    "vector.splat": _broadcast,
    "vector.extract": lambda op, x, *dynamic: x[_place(op, dynamic, op.operands[0].type)],
    "vector.insert": _insert,
    "vector.shape_cast": lambda op, x: x.reshape(_leading(op, x) + _shape(op)),
    "vector.transpose": _transpose,
    "vector.create_mask": _mask,
    "vector.constant_mask": lambda op: _mask(op, *op.integers("mask_dim_sizes")),
    "vector.step": lambda op: np.arange(_shape(op)[0]),
    "vector.vscale": lambda op: 1,
    "vector.reduction": _reduction,
    "vector.outerproduct": _outer_product,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **LANEWISE,
    "vector.extractelement": lambda op, x, *at: x[tuple(map(int, at))],
    "vector.extract_strided_slice": _extract_slice,
    "vector.insert_strided_slice": _insert_slice,
    "vector.shuffle": lambda op, a, b: np.concatenate(np.atleast_1d(a, b))[list(op.integers("mask"))],
    "vector.from_elements": lambda op, *xs: np.stack(xs).reshape(_shape(op)),
    "vector.to_elements": lambda op, x: list(x.reshape(-1)),
    "vector.interleave": lambda op, a, b: np.stack([a, b], -1).reshape(_shape(op)),
    "vector.deinterleave": lambda op, x: [x[..., 0::2], x[..., 1::2]],
    "vector.multi_reduction": _multi_reduction,
    "vector.contract": _contract,
    "vector.bitcast": _bitcast,
    "vector.scan": _scan,
}
_MASKABLE = ("vector.reduction", "vector.multi_reduction", "vector.contract")


def build(machine: Machine, op: Op) -> Step:
    if op.name == "arith.select":
        return select(op)
    if op.name == "vector.mask":
        return _masked_region(machine, op)
    if op.name in vector_access.BUILDERS:
        return vector_access.BUILDERS[op.name](machine, op)
    mask = vector_access.enclosing_mask(op)
    if op.name not in _FUNCTIONS or (mask and op.name not in _MASKABLE):
        raise Unsupported
    function = _FUNCTIONS[op.name]

    def step(env: Env) -> None:
        inputs = [as_array(env[operand], operand.type.element) for operand in op.operands]
        outcome = function(op, *inputs, mask=np.asarray(env[mask])) if mask else function(op, *inputs)
        for result, array in zip(op.results, outcome if isinstance(outcome, list) else [outcome]):
            env[result] = settled(array, result.type)

    return step


def _masked_region(machine: Machine, op: Op) -> Step:
    """The op within finds the mask for itself."""

    def step(env: Env) -> None:
        env.update(zip(op.results, machine.run_region(op.regions[0], env)[1]))
        if len(op.operands) > 1:
            mask, passed = (np.asarray(env[operand]) for operand in op.operands)
            result = op.results[0]
            marks = selected(env[op.operands[0]], env[result], env[op.operands[1]], 0)
            env[result] = marked(np.where(mask, env[result], passed), marks)

    return step
