"""Raw pointers. One whose allocation is known has a `Shape` with no sizes, which says what room it has."""

from __future__ import annotations

from collections.abc import Callable

from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import Term, at_most, product, symbol
from memlab.checker.bounds.values import Shape
from memlab.ir import Op, Type, Value
from memlab.ir.llvm_types import layout
from memlab.semantics.dialects import llvm


def _define(state: State, op: Op, size: Term, is_constant: bool = False) -> None:
    state.assume_sizes(op, [size])
    state.set(op.results[0], Shape((), end=size, origin=op.results[0], is_constant=is_constant))


def _bytes_of(op: Op | None, attribute: str) -> int:
    form = layout(Type(op.attr(attribute) or "")) if op else None
    return form.bytes if form else 0


def _global(state: State, op: Op) -> None:
    definition = state.facts.symbols.lookup(op, op.attr("name") or "")
    if definition and definition.attr("global_type") and (size := _bytes_of(definition, "global_type")):
        _define(state, op, size, definition.attr("constant") is not None)


def _moved(pointer: Shape | None, shift: Term) -> Shape | None:
    if pointer is None:
        return None
    return pointer._replace(
        sizes=(), strides=(), offset=0, start=pointer.start - shift, end=pointer.end - shift, contents=None
    )


def _address(state: State, op: Op) -> Shape | None:
    base, constant, indices = llvm.address_of(op)
    return _moved(state.shape(base), sum((state.signed(index) * scale for index, scale in indices), constant))


def _align(state: State, op: Op) -> None:
    pointer, bump, alignment = state.shape(op.operands[0]), *map(state.signed, op.operands[1:])
    if isinstance(alignment, int) and alignment > 1:
        state.set(op.results[0], _moved(pointer, bump - symbol(0, alignment - 1)))


def _fields(state: State, op: Op) -> None:
    if memref := state.shape(op.operands[0]):
        state.bind(op.results[1:], [_moved(memref, 0), memref.offset, *memref.sizes, *memref.strides])


def _require_bytes(state: State, op: Op, value: Value, pointer: Shape | None, size: Term | None) -> None:
    if pointer is None or size is None:
        state.trusted[op] = None
        return
    fits = at_most(pointer.start, 0) & at_most(size, pointer.end) & at_most(0, size)
    state.require(op, fits | (at_most(size, 0) & at_most(0, size)), value)


def _load_or_store(state: State, op: Op) -> None:
    moved = (op.results or op.operands)[0].type
    if op.attr("scales") is None:
        state.trusted[op] = None
    else:
        _require_bytes(state, op, llvm.address_of(op).base, _address(state, op), moved.bytes)


def _fills(pointers: int) -> Callable[[State, Op], None]:
    def run(state: State, op: Op) -> None:
        size = state.signed(op.operands[2]) if op.operands[2:] else None
        for value in op.operands[:pointers]:
            _require_bytes(state, op, value, state.shape(value), size)

    return run


def _element_pointer(state: State, op: Op) -> None:
    if op.attr("scales") is not None:
        state.set(op.results[0], _address(state, op))


def _alloca(state: State, op: Op) -> None:
    """A narrow count may have been truncated, so only its low bits hold."""
    count = op.operands[0]
    number = state.signed(count) if count.type.integer_bits < 64 else state.raw(count)
    _define(state, op, number * _bytes_of(op, "elem_type"))


def _allocates_last(state: State, op: Op) -> None:
    _define(state, op, state.raw(op.operands[-1]))


def _allocates_cleared(state: State, op: Op) -> None:
    factors = [state.raw(value) for value in op.operands]
    state.assume_sizes(op, factors)
    _define(state, op, product(factors))


def _prints(state: State, op: Op) -> None:
    if op.operands and (text := state.shape(op.operands[0])):
        _require_bytes(state, op, op.operands[0], text, 1)


_LIBRARY: dict[str, Callable[[State, Op], None]] = {
    "malloc aligned_alloc realloc": _allocates_last,
    "_mlir_memref_to_llvm_alloc _mlir_memref_to_llvm_aligned_alloc": _allocates_last,
    "calloc": _allocates_cleared,
    "memcpy memmove": _fills(2),
    "memset": _fills(1),
    "puts printString printf": _prints,
}
HANDLERS: dict[str, Callable[[State, Op], None]] = {
    **{llvm.library_call(name): run for names, run in _LIBRARY.items() for name in names.split()},
    "llvm.alloca": _alloca,
    "llvm.mlir.addressof": _global,
    "llvm.getelementptr": _element_pointer,
    "llvm.load": _load_or_store,
    "llvm.store": _load_or_store,
    "llvm.intr.memcpy": _fills(2),
    "llvm.intr.memmove": _fills(2),
    "llvm.intr.memset": _fills(1),
    llvm.ALIGN: _align,
    llvm.FIELDS: _fields,
}
