"""What must hold for loads, stores, vector accesses and copies to stay in bounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from memlab.checker.bounds.ops.arithmetic import affine_results
from memlab.checker.bounds.ops.vectors import vector_sizes
from memlab.checker.bounds.paths import LOOP, Trips
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import TRUE, Formula, Term, all_of, equal, high, less, within
from memlab.checker.bounds.values import Contents, Lanes, Shape, either
from memlab.ir import Op, Type, Value
from memlab.ir.affine import affine_map

_MOST_CELLS = 16


def counters(state: State, extents: Sequence[Term]) -> list[Term]:
    """Goes on for any one point of a box."""
    point: list[Term] = [0 if high(n) <= 1 else Trips(high(n) - 1).term for n in extents]
    state.assume(all_of(less(0, n) & less(index, n) for index, n in zip(point, extents)), LOOP)
    return point


def _indices(state: State, op: Op, position: int, map_name: str = "") -> list[Term]:
    rest = op.operands[position + 1 :]
    if map_name:
        return list(map(state.wrap, affine_results(state, op.attr(map_name) or "", rest)))
    return [state.signed(value) for value in rest[: len(op.operands[position].type.shaped.shape or ())]]


def require_element(
    state: State, op: Op, value: Value, indices: Sequence[Term], may_cross: bool = False
) -> None:
    """With `may_cross`, the element may lie beyond its row or its view, within the allocation."""
    shape = state.shape(value) or Shape(())
    goal = all_of(map(within, indices, shape.sizes))
    in_allocation = None
    if not indices and value.type.is_memref:  # the base buffer of an empty allocation has no element
        goal = shape.holds(shape.offset, shape.offset, value.type)
    if goal is not TRUE and value.type.is_memref and "vector" in op.name:
        in_allocation = shape.holds(shape.position(indices), shape.position(indices), value.type)
    state.require(op, goal, value, in_allocation=in_allocation, may_cross=may_cross)


def written(state: State, op: Op) -> None:
    """What holds for each op that writes. The memory of a constant may be mapped read-only."""
    effects = state.effects(op)
    for position in effects.writes:
        buffer, shape = op.operands[position], state.shape(op.operands[position])
        if not buffer.type.is_memref:
            state.note_write(buffer)
        if position not in effects.reads or effects.contract.access or op.dialect == "linalg":
            state.written.add(shape.origin if shape else None)
            if shape and shape.is_constant:
                state.give_up(op, "it may write to a constant")


def _define_loaded(
    state: State, op: Op, buffer: Value, index_of: Callable[[Any], Sequence[Term] | None]
) -> None:
    result, shape = op.results[0], state.shape(buffer)
    if shape and result.type.element is buffer.type.element and result.type.element.is_integer:
        element = result.type.element
        if result.type.is_vector:
            state.set(result, lambda lane: _loaded_lane(state, shape, element, index_of(lane)))
        else:
            state.set(result, state.loaded(shape, element, index_of(())))


def _loaded_lane(state: State, shape: Shape, element: Type, indices: Sequence[Term] | None) -> Any:
    """A lane that crosses its row reads an element that is known by other indices."""
    found = state.loaded(shape, element, indices)
    if indices is None or len(indices) < 2 or not shape.contents:
        return found
    is_inside = all_of(map(within, indices, shape.sizes))
    return found if is_inside is TRUE else either(is_inside, found, state.loaded(shape, element))


def _with_element(shape: Shape | None, indices: Sequence[Term], number: Any) -> Contents | None:
    """The contents of a small buffer or tensor after a store."""
    if shape is None or sum(high(size) for size in shape.sizes) > _MOST_CELLS:
        return None
    earlier = shape.contents

    def element(asked: Sequence[Term] | None) -> Any:
        if asked is None:
            return None
        is_here = all_of(map(equal, asked, indices))
        return number if is_here is TRUE else earlier and either(is_here, number, earlier(asked))

    return element


def element_access(state: State, op: Op) -> None:
    """An op whose contract says where its buffer, indices and value are."""
    effects = state.effects(op)
    form = effects.contract.access
    assert form
    buffer, indices = op.operands[form.buffer], _indices(state, op, form.buffer, form.map)
    moved = (op.operands[form.value] if form.value is not None else op.results[0]).type
    if moved.is_vector and moved is not buffer.type.element:
        _vector_block(state, op, buffer, indices, moved)
        return
    require_element(state, op, buffer, indices)
    if effects.writes:
        is_plain = form.value is not None and not op.results and moved.element.is_integer
        stored = state.get(op.operands[form.value or 0]) if is_plain else None
        state.note_write(buffer, _with_element(state.shape(buffer), indices, stored) if is_plain else None)
    elif moved.is_vector and (shape := state.shape(buffer)) and shape.contents:
        state.set(op.results[0], shape.contents(indices))
    else:
        _define_loaded(state, op, buffer, lambda lane: indices)


def _tensor_element(state: State, op: Op) -> None:
    position = int(op.name == "tensor.insert")
    tensor, indices = op.operands[position], _indices(state, op, position)
    require_element(state, op, tensor, indices)
    if not position:
        _define_loaded(state, op, tensor, lambda lane: indices)
    elif shape := state.shape(tensor):
        stored = op.operands[0]
        contents = _with_element(shape, indices, state.get(stored)) if stored.type.is_integer else None
        state.set(op.results[0], Shape(shape.sizes, contents=contents))


def _picks_slices(state: State, op: Op) -> None:
    """Each row of the last operand has the coordinates of a slice that is gathered or scattered."""
    is_gather, (*_, tensor, table), before = op.name == "tensor.gather", op.operands, state.path
    axes = op.integers("gather_dims" if is_gather else "scatter_dims")
    whole, rows = state.shape(tensor) or Shape(()), state.shape(table) or Shape(())
    outer, rank = rows.sizes[:-1], len((op.results if is_gather else op.operands)[0].type.shaped.shape or ())
    inner = [1 if axis in axes else size for axis, size in enumerate(whole.sizes)]
    if rank < len(outer) + len(inner):
        inner = [size for axis, size in enumerate(inner) if axis not in axes]
    if not is_gather and (parts := state.shape(op.operands[0])):
        state.require(op, all_of(map(equal, parts.sizes, [*outer, *inner])), op.operands[0])
    point = counters(state, outer)
    for column, axis in enumerate(axes):
        index = state.loaded(rows, table.type.element, [*point, column])
        if isinstance(index, Formula):
            state.unsupported[op] = "its coordinates have one bit"
        else:
            state.require(
                op, within(state.wrap(index, table.type.element.integer_bits), whole.sizes[axis]), tensor
            )
    state.path = before
    state.set(op.results[0], Shape([*outer, *inner] if is_gather else whole.sizes))


def _masks(state: State, op: Op, own: Sequence[Value]) -> list[Lanes]:
    parent = op.block.region.op
    return [
        state.get(mask) for mask in (*own, *(parent.operands[:1] if parent.name == "vector.mask" else ()))
    ]


def _shifted(indices: Sequence[Term], lane: Sequence[Term]) -> list[Term]:
    """A vector lies along the last axes."""
    padded = [*[0] * len(indices), *lane][len(lane) :]
    return [index + step for index, step in zip(indices, padded)]


def _finish_vector_access(state: State, op: Op, buffer: Value) -> None:
    if state.effects(op).writes:
        state.note_write(buffer)
    elif op.results and op.results[0].type.is_tensor and (shape := state.shape(buffer)):
        state.set(op.results[0], Shape(shape.sizes))


def _vector_block(
    state: State, op: Op, buffer: Value, indices: list[Term], vector: Type, masks: Sequence[Value] = ()
) -> None:
    sizes, before = vector_sizes(state, vector), state.path
    if len(sizes) > len(indices) and any(size != 1 for size in sizes[: len(sizes) - len(indices)]):
        state.unsupported[op] = "its vector has more axes than its buffer"
    lane = counters(state, sizes)
    state.assume(all_of(mask(tuple(lane)) for mask in _masks(state, op, masks)), LOOP)
    require_element(state, op, buffer, _shifted(indices, lane), may_cross=True)
    if lane and (shape := state.shape(buffer)) and shape.strides and shape.strides[-1] != 1:
        position = shape.position(_shifted(indices, [*lane[:-1], 0])) + lane[-1]  # lanes are neighbours
        state.require(op, equal(shape.strides[-1], 1) | shape.holds(position, position, buffer.type), buffer)
    if op.name in ("vector.expandload", "vector.compressstore"):
        require_element(state, op, buffer, indices, may_cross=True)
    state.path = before
    _finish_vector_access(state, op, buffer)
    if op.results and not masks and list((state.shape(buffer) or Shape(())).strides[-1:]) in ([], [1]):
        _define_loaded(state, op, buffer, lambda lane: _shifted(indices, lane))


def _masked(state: State, op: Op) -> None:
    """An expanding load or a compressing store starts at its indices, and ends no later than a masked one."""
    _vector_block(state, op, op.operands[0], _indices(state, op, 0), op.operands[-1].type, op.operands[-2:-1])


def _gather(state: State, op: Op) -> None:
    buffer, offsets, before = op.operands[0], op.operands[-3], state.path
    lane = tuple(counters(state, vector_sizes(state, offsets.type)))
    state.assume(all_of(mask(lane) for mask in _masks(state, op, op.operands[-2:-1])), LOOP)
    offset = state.get(offsets)(lane)
    if isinstance(offset, Formula):
        state.unsupported[op] = "its offsets have one bit"
    else:
        offset = state.wrap(offset, offsets.type.element.integer_bits)
        require_element(state, op, buffer, _shifted(_indices(state, op, 0), [offset]), may_cross=True)
    state.path = before
    _finish_vector_access(state, op, buffer)


def _transfer(state: State, op: Op) -> None:
    """A lane beyond the end is left out on the axes that are not `in_bounds`. One before the start is not."""
    position = int(op.name == "vector.transfer_write")
    buffer, before = op.operands[position], state.path
    indices, shape = _indices(state, op, position), state.shape(buffer) or Shape(())
    axes = [
        None if isinstance(e, int) else e[1] for e in affine_map(op.attr("permutation_map") or "").results
    ]
    lane = counters(
        state, vector_sizes(state, (op.operands if position else op.results)[0].type)[: len(axes)]
    )
    step_on = {axis: step for axis, step in zip(axes, lane) if axis is not None}
    indices = [index + step_on.get(axis, 0) for axis, index in enumerate(indices)]
    for axis, is_promised in zip(axes, op.integers("in_bounds") or [0] * len(axes)):
        if axis is not None and not is_promised:
            state.assume(less(indices[axis], shape.sizes[axis]), LOOP)
    # A mask's axes are in the buffer's order, without the broadcast ones.
    mask_lane = tuple(step_on[axis] for axis in sorted(step_on))
    masks = _masks(state, op, op.segments()[3])
    state.assume(all_of(mask(mask_lane or (0,)) for mask in masks), LOOP)
    require_element(state, op, buffer, indices)
    state.path = before
    _finish_vector_access(state, op, buffer)
    if not position and not masks and all(op.integers("in_bounds") or [0]):
        _define_loaded(state, op, buffer, lambda lane: None)


def _require_same_sizes(state: State, op: Op, source: Value, target: Value) -> None:
    a, b = state.shape(source), state.shape(target)
    if a and b:
        state.require(op, equal(len(a.sizes), len(b.sizes)) & all_of(map(equal, a.sizes, b.sizes)), target)
    else:
        state.trusted[op] = None


def copy(state: State, op: Op) -> None:
    effects = state.effects(op)
    source, target = op.operands[effects.reads[0]], op.operands[effects.writes[0]]
    _require_same_sizes(state, op, source, target)
    shape = state.shape(source)
    element = source.type.element
    state.note_write(target, shape and (lambda indices: state.loaded(shape, element, indices)))


def _materialize(state: State, op: Op) -> None:
    _require_same_sizes(state, op, *op.operands)
    state.note_write(op.operands[1])
    state.bind(op.results, [state.get(op.operands[0])])


HANDLERS: dict[str, Callable[[State, Op], None]] = {
    **dict.fromkeys(("tensor.extract", "tensor.insert"), _tensor_element),
    **dict.fromkeys(("tensor.gather", "tensor.scatter"), _picks_slices),
    **{f"vector.{name}": _masked for name in ("maskedload", "maskedstore", "expandload", "compressstore")},
    **dict.fromkeys(("vector.gather", "vector.scatter"), _gather),
    **dict.fromkeys(("vector.transfer_read", "vector.transfer_write"), _transfer),
    "bufferization.materialize_in_destination": _materialize,
}
