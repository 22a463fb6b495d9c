"""The ops that make buffers, tensors and views: the shape of each result, and that it lies in its source."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from memlab.checker.bounds.ops.constants import constant_contents, literal_numbers
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    TRUE,
    Formula,
    Term,
    all_of,
    at_most,
    choice,
    equal,
    product,
    within,
)
from memlab.checker.bounds.values import (
    Lanes,
    Shape,
    dense_strides,
    element_bytes,
    laid_out,
    unknown,
    unknown_size,
)
from memlab.ir import Op, Type, Value
from memlab.semantics.dialects import allocation_sizes, definition_of
from memlab.semantics.geometry import Descriptor, Numbers, Size, mixed, reassociation, slice_of


def _declared(value: Value) -> Sequence[int | None]:
    return value.type.shaped.shape or ()


def _define(state: State, result: Value, sizes: Sequence[Term]) -> None:
    """A new buffer or tensor."""
    static = [size if fixed is None else fixed for size, fixed in zip(sizes, _declared(result))]
    state.set(result, laid_out(result.type, static)._replace(origin=result))


def _new(state: State, op: Op, sizes: Sequence[Size]) -> None:
    terms = [state.raw(size) for size in sizes]
    if any(isinstance(size, Value) for size in sizes):
        state.assume_sizes(op, terms)
    _define(state, op.results[0], terms)


def allocation(state: State, op: Op) -> None:
    _new(state, op, allocation_sizes(op) or ())


def _new_tensor(first_size: int) -> Callable[[State, Op], None]:
    return lambda state, op: _new(state, op, mixed(_declared(op.results[0]), op.operands[first_size:]))


def _alloc_tensor(state: State, op: Op) -> None:
    sizes, copied = op.segments()[:2]
    if copied:
        state.set(op.results[0], state.get(copied[0]))
    else:
        _new(state, op, mixed(_declared(op.results[0]), sizes))


def like_operand(state: State, op: Op) -> None:
    """A copy of operand 0, or the same elements on the other side of the border of tensors and buffers."""
    result, source = op.results[0], state.shape(op.operands[0])
    if result.type.shaped.shape is None:
        return
    if source is None:
        state.trusted[op] = None
        return
    if (fits := _has_sizes(source, result.type)) is not TRUE:
        state.require(op, fits, op.operands[0])
    if len(source.sizes) == len(_declared(result)):
        _define(state, result, source.sizes)
        if result.type.is_tensor and op.name != "tensor.bitcast" and (shape := state.shape(result)):
            state.set(result, shape._replace(origin=source.origin, contents=source.contents))


def _global(state: State, op: Op) -> None:
    result, found = op.results[0], state.facts.symbols.lookup(op, op.attr("name") or "")
    is_constant = found is not None and found.attr("constant") is not None
    text = found.attr("initial_value", lifted=True) if found and is_constant else None
    numbers = literal_numbers(text or "", result.type.element) if result.type.element.is_integer else None
    contents = constant_contents(numbers, result.type) if numbers else None
    state.set(
        result, unknown(result.type)._replace(origin=result, contents=contents, is_constant=is_constant)
    )


def _from_elements(state: State, op: Op) -> None:
    result = op.results[0]
    if result.type.element.is_integer and (shape := state.shape(result)):
        elements = [state.get(value) for value in op.operands]
        dense = Shape(shape.sizes, dense_strides(shape.sizes))

        def element(indices: Sequence[Term] | None) -> object:
            position = None if indices is None else dense.position(indices)
            return elements[position] if isinstance(position, int) and 0 <= position < len(elements) else None

        state.set(result, shape._replace(contents=element))


def dimension(state: State, op: Op) -> None:
    shape, axis = state.shape(op.operands[0]), state.signed(op.operands[1])
    if shape is None:
        state.trusted[op] = None
    elif (exists := within(axis, len(shape.sizes))) is not TRUE:
        state.require(op, exists, None)
    size = unknown_size()
    for position, each in enumerate(shape.sizes if shape else ()):
        size = choice(equal(axis, position), each, size)
    state.set(op.results[0], size)


def _rank(state: State, op: Op) -> None:
    if shape := state.shape(op.operands[0]):
        state.set(op.results[0], len(shape.sizes))


def _slice_fits(state: State, op: Op, source: Shape) -> Formula:
    """An axis of size 0 may start anywhere."""
    offsets, sizes, steps = ([state.signed(size) for size in group] for group in slice_of(op))
    return all_of(
        at_most(0, size)
        & ((within(offset, room) & within(offset + (size - 1) * step, room)) | at_most(size, 0))
        for offset, size, step, room in zip(offsets, sizes, steps, source.sizes)
    )


def _kept_sizes(state: State, op: Op, part: Value) -> list[Term]:
    """The sizes of a slice, less the axes of size 1 that its type drops."""
    dynamic = [size for size in slice_of(op)[1] if isinstance(size, Value)]
    return [state.signed(size) for size in mixed(_declared(part), dynamic)]


def _extract_slice(state: State, op: Op) -> None:
    if source := state.shape(op.operands[0]):
        state.require(op, _slice_fits(state, op, source), op.operands[0])
        state.set(op.results[0], _part_of(source, Shape(_kept_sizes(state, op, op.results[0]))))


def _insert_slice(state: State, op: Op) -> None:
    part, whole = state.shape(op.operands[0]), state.shape(op.operands[1])
    if part and whole:
        agree = all_of(map(equal, part.sizes, _kept_sizes(state, op, op.operands[0])))
        state.require(op, _slice_fits(state, op, whole) & agree, op.operands[1])
        state.bind(op.results, [Shape(whole.sizes)])


def _part_of(source: Shape, view: Shape) -> Shape:
    contents = source.contents
    view = view._replace(origin=source.origin, is_constant=source.is_constant)
    return view._replace(contents=contents and (lambda indices: contents(None)))


def _has_sizes(shape: Shape, type_: Type) -> Formula:
    declared = type_.shaped.shape or ()
    sizes = (equal(size, fixed) for size, fixed in zip(shape.sizes, declared) if fixed is not None)
    return all_of([equal(len(declared), len(shape.sizes)), *sizes])


def _has_type(shape: Shape, type_: Type) -> Formula:
    """Whether the sizes and the layout are as a type says. An axis of size 1 may have any stride."""
    facts = [_has_sizes(shape, type_)]
    if type_.is_memref and (form := type_.shaped.strided):
        strides = form[0] if type_.shaped.layout else dense_strides(shape.sizes)
        layout = [
            equal(stride, fixed) | equal(size, 1)
            for size, stride, fixed in zip(shape.sizes, shape.strides, strides)
            if fixed is not None
        ]
        layout += [] if form[1] is None else [equal(shape.offset, form[1])]
        facts.append(all_of(layout) | ~shape.has_elements)
    return all_of(facts)


def _as_typed(shape: Shape, type_: Type) -> Shape:
    """Compiled code takes from the type whatever it states."""
    if (declared := type_.shaped.shape) is None:
        return shape
    if len(declared) != len(shape.sizes):
        found: Shape = unknown(type_)
        return found
    sizes = [size if fixed is None else fixed for size, fixed in zip(shape.sizes, declared)]
    if not type_.is_memref or not (form := type_.shaped.strided):
        return shape._replace(sizes=sizes)
    stated = form[0] if type_.shaped.layout else dense_strides(sizes)
    strides = [stride if fixed is None else fixed for stride, fixed in zip(shape.strides, stated)]
    return shape._replace(sizes=sizes, strides=strides, offset=shape.offset if form[1] is None else form[1])


def _cast(state: State, op: Op) -> None:
    for result, value in zip(op.results, op.operands):
        source, is_ranked = state.shape(value), result.type.shaped.shape is not None
        if source is None:
            state.trusted.update(dict.fromkeys([op] if is_ranked else ()))
            continue
        if is_ranked:
            state.require(op, _has_type(source, result.type), value)
        state.set(result, _as_typed(source, result.type))


def _in_allocation(view: Shape, type_: Type) -> Formula:
    fits = view.holds(*view.reach(), type_) | ~view.has_elements
    return all_of(at_most(0, size) for size in view.sizes) & fits


def _reshaped_sizes(state: State, value: Value, result: Value) -> list[Term]:
    shape = state.shape(value) or Shape(())
    return [state.loaded(shape, value.type.element, [axis]) for axis in range(len(_declared(result)))]


def _mapped(state: State, op: Op, source: Shape) -> Shape | None:
    """The view, by the geometry of the op's definition."""
    result, geometry = op.results[0], definition_of(op).view
    if not (geometry and geometry.descriptor):
        return None
    numbers = Numbers(
        state.signed, lambda value: _reshaped_sizes(state, value, result), lambda _: unknown_size()
    )
    view = geometry.descriptor(op, Descriptor(source.offset, source.sizes, source.strides), numbers)
    if view is None:
        return None
    shape = Shape(view.sizes, view.strides, view.offset, source.start - view.shift, source.end - view.shift)
    is_alike = result.type.element is op.operands[0].type.element
    return _part_of(source if is_alike else source._replace(contents=None), shape)


def _subview(state: State, op: Op) -> None:
    result = op.results[0]
    if source := state.shape(op.operands[0]):
        view = _mapped(state, op, source)
        in_allocation = _in_allocation(view, result.type) if view else None
        state.require(op, _slice_fits(state, op, source), op.operands[0], in_allocation=in_allocation)
        state.set(
            result, _as_typed(view or laid_out(result.type, _kept_sizes(state, op, result)), result.type)
        )


def _reinterpret(state: State, op: Op) -> None:
    """A view that may lie anywhere in the allocation."""
    result, value = op.results[0], op.operands[0]
    source = state.shape(value)
    view = None if result.type.shaped.shape is None else _mapped(state, op, source or Shape(()))
    if source is None or view is None or (op.name == "memref.view" and result.type.element.bytes is None):
        state.trusted[op] = None
        state.set(result, view and _as_typed(laid_out(result.type, view.sizes), result.type))
        return
    state.require(op, _in_allocation(view, result.type) & _has_type(view, result.type), value)
    state.set(result, _as_typed(view, result.type))


def _type_cast(state: State, op: Op) -> None:
    """The outer axes of the vectors in a buffer may become axes of the buffer."""
    _reinterpret(state, op)
    source, view = state.shape(op.operands[0]), state.shape(op.results[0])
    if source and view and (contents := source.contents) and op.operands[0].type.element.is_vector:
        rank = len(source.sizes)

        def element(indices: Sequence[Term] | None) -> Lanes | None:
            lanes = None if indices is None else contents(indices[:rank])
            return (lambda lane: lanes((*(indices or ())[rank:], *lane))) if lanes else None

        if len(view.sizes) > rank and op.results[0].type.element.is_vector:
            state.set(op.results[0], view._replace(contents=element))


def _rearrange(state: State, op: Op) -> None:
    """A view of the very same elements."""
    source = state.shape(op.operands[0])
    if source and (view := _mapped(state, op, source)):
        state.set(op.results[0], _as_typed(view, op.results[0].type))


def _metadata(state: State, op: Op) -> None:
    if source := state.shape(op.operands[0]):
        base = _part_of(source, Shape((), (), 0, source.start, source.end))
        state.bind(op.results, [base, source.offset, *source.sizes, *source.strides])
        state.has_empty_bases |= base.holds(0, 0, op.results[0].type) is not TRUE


def _poison(state: State, op: Op) -> None:
    if op.results[0].type.is_memref:
        state.unsupported[op] = "its buffer lies in no allocation"


def _expand(state: State, op: Op) -> None:
    if source := state.shape(op.operands[0]):
        sizes = [state.raw(size) for size in mixed(op.integers("static_output_shape"), op.operands[1:])]
        parts = (product(sizes[axis] for axis in group) for group in reassociation(op))
        goal = all_of(map(equal, source.sizes, parts)) & all_of(at_most(0, size) for size in sizes)
        state.require(op, goal, op.operands[0])
        if op.results[0].type.is_memref:
            _rearrange(state, op)
        else:
            state.set(op.results[0], _part_of(source, Shape(sizes)))


def _collapse(state: State, op: Op) -> None:
    value, result, groups = op.operands[0], op.results[0], reassociation(op)
    if not (source := state.shape(value)):
        return
    sizes = [product(source.sizes[axis] for axis in group) for group in groups]
    view = _part_of(source, source._replace(sizes=sizes))
    if value.type.is_memref:
        strides, contiguous = [], []
        for group in groups:
            axes = [axis for axis in group if source.sizes[axis] != 1] or group[-1:]
            strides.append(source.strides[axes[-1]])
            contiguous += [
                equal(source.strides[outer], source.strides[inner] * source.sizes[inner])
                for outer, inner in pairwise(axes)
            ]
        state.require(op, all_of(contiguous) | ~source.has_elements, value)
        view = view._replace(strides=strides)
    state.set(result, _as_typed(view, result.type))


def _reshape(state: State, op: Op) -> None:
    result, source = op.results[0], state.shape(op.operands[0])
    if source is None or result.type.shaped.shape is None:
        state.trusted[op] = None
        return
    given = zip(_reshaped_sizes(state, op.operands[1], result), _declared(result))
    sizes = [
        state.wrap(size, op.operands[1].type.element.integer_bits) if n is None else n for size, n in given
    ]
    goal = equal(product(source.sizes), product(sizes)) & all_of(at_most(0, size) for size in sizes)
    state.require(op, goal, op.operands[0])
    strides = dense_strides(sizes) if result.type.is_memref else ()
    state.set(result, _part_of(source, source._replace(sizes=sizes, strides=strides)))


def _pad(state: State, op: Op) -> None:
    if source := state.shape(op.operands[0]):
        dynamic = op.segments()[1:]
        before, after = (mixed(op.integers(f"static_{s}"), d) for s, d in zip(("low", "high"), dynamic))
        sizes = [size + state.signed(a) + state.signed(b) for size, a, b in zip(source.sizes, before, after)]
        typed = _has_type(Shape(sizes), op.results[0].type)
        state.require(
            op, typed & all_of(at_most(0, state.signed(n)) for n in (*before, *after)), op.operands[0]
        )
        _define(state, op.results[0], sizes)


def _concat(state: State, op: Op) -> None:
    parts = [shape.sizes for value in op.operands if (shape := state.shape(value))]
    joined = int((op.attr("dim") or "0").split()[0])
    sizes = [sum(each) if axis == joined else each[0] for axis, each in enumerate(zip(*parts))]
    agree = (equal(n, sizes[axis]) for part in parts for axis, n in enumerate(part) if axis != joined)
    state.require(op, all_of(agree) & _has_type(Shape(sizes), op.results[0].type), op.operands[0])
    _define(state, op.results[0], sizes)


def other_view(state: State, op: Op) -> None:
    """A cast to another type of element keeps the sizes. Nothing says where a user's view lies."""
    for result, operand in state.effects(op).views:
        old, new = op.operands[operand].type, op.results[result].type
        source = state.shape(op.operands[operand]) if old.is_memref and new.is_memref else None
        if source and definition_of(op).view and element_bytes(old) >= element_bytes(new):
            if new.shaped.shape is not None:
                state.require(op, _has_type(source, new), op.operands[operand])
            state.set(op.results[result], _as_typed(source._replace(contents=None), new))
        elif new.is_memref:
            state.trusted[op] = None


HANDLERS: dict[str, Callable[[State, Op], None]] = {
    "memref.get_global": _global,
    "memref.subview": _subview,
    "memref.transpose": _rearrange,
    "memref.extract_strided_metadata": _metadata,
    **dict.fromkeys(("memref.reinterpret_cast", "memref.view"), _reinterpret),
    "vector.type_cast": _type_cast,
    **dict.fromkeys(("memref.cast", "tensor.cast", "memref.memory_space_cast"), _cast),
    **dict.fromkeys(("memref.assume_alignment", "memref.distinct_objects"), _cast),
    **dict.fromkeys(("memref.expand_shape", "tensor.expand_shape"), _expand),
    **dict.fromkeys(("memref.collapse_shape", "tensor.collapse_shape"), _collapse),
    **dict.fromkeys(("memref.reshape", "tensor.reshape"), _reshape),
    **dict.fromkeys(("memref.rank", "tensor.rank"), _rank),
    **dict.fromkeys(("memref.dim", "tensor.dim"), dimension),
    **dict.fromkeys(("tensor.empty", "tensor.generate"), _new_tensor(0)),
    **dict.fromkeys(("tensor.insert_slice", "tensor.parallel_insert_slice"), _insert_slice),
    **{f"bufferization.{name}": like_operand for name in ("clone", "to_tensor", "to_buffer", "to_memref")},
    "bufferization.alloc_tensor": _alloc_tensor,
    "tensor.bitcast": like_operand,
    "ub.poison": _poison,
    "tensor.splat": _new_tensor(1),
    "tensor.from_elements": _from_elements,
    "tensor.extract_slice": _extract_slice,
    "tensor.pad": _pad,
    "tensor.concat": _concat,
}
