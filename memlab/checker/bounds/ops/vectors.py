"""The sizes of vectors, and the lanes of masks and of vectors that are made from numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from memlab.checker.bounds.ops.arithmetic import MOST_VECTOR_SCALE
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    Term,
    all_of,
    high,
    less,
    low,
    symbol,
)
from memlab.checker.bounds.values import either
from memlab.ir import Op, Type
from memlab.semantics.geometry import mixed


def vector_sizes(state: State, type_: Type) -> list[Term]:
    sizes = (type_.shaped.shape or ()) if type_.is_vector else ()
    scalable = type_.scalable_axes if sizes else ()
    return [
        (size or 0) * (_vector_scale(state) if axis in scalable else 1) for axis, size in enumerate(sizes)
    ]


def _vector_scale(state: State) -> Term:
    state.has_vector_scale = True
    return state.grid.setdefault("vscale", symbol(1, MOST_VECTOR_SCALE))


def _mask(state: State, op: Op) -> None:
    ends = [state.signed(value) for value in op.operands]
    if not op.operands:
        full = zip(op.results[0].type.shaped.shape or (), vector_sizes(state, op.results[0].type))
        ends = [n if end == size else end for end, (size, n) in zip(op.integers("mask_dim_sizes"), full)]
    state.set(op.results[0], lambda lane: all_of(map(less, lane or (0,), ends)))


def pass_through(state: State, op: Op) -> None:
    """The lanes that a `vector.mask` switches off are those of its second operand."""
    result = op.results[0]
    if result.type.element.is_integer:
        mask, others, own = map(state.get, (*op.operands, result))
        state.set(result, lambda lane: either(mask(lane), own(lane), others(lane)))


def _broadcast(state: State, op: Op) -> None:
    source = op.operands[0]
    if not source.type.element.is_integer:
        return
    known, sizes = state.get(source), vector_sizes(state, source.type)

    def lanes(lane: tuple[Term, ...]) -> Any:
        own = zip(lane[len(lane) - len(sizes) :], sizes)
        return known(tuple(0 if size == 1 else i for i, size in own)) if source.type.is_vector else known

    state.set(op.results[0], lanes)


def _extract(state: State, op: Op) -> None:
    result = op.results[0]
    if result.type.element.is_integer:
        lanes = state.get(op.operands[0])
        outer = tuple(map(state.signed, mixed(op.integers("static_position"), op.operands[1:])))
        sizes = vector_sizes(state, op.operands[0].type)
        if all(low(index) >= 0 and high(index) < low(size) for index, size in zip(outer, sizes)):
            state.set(result, (lambda lane: lanes(outer + lane)) if result.type.is_vector else lanes(outer))


HANDLERS: dict[str, Callable[[State, Op], None]] = {
    "vector.create_mask": _mask,
    "vector.constant_mask": _mask,
    "vector.broadcast": _broadcast,
    "vector.splat": _broadcast,
    "vector.extract": _extract,
    "vector.step": lambda state, op: state.set(op.results[0], lambda lane: lane[0]),
    "vector.vscale": lambda state, op: state.set(op.results[0], _vector_scale(state)),
}
