"""A linalg op is a nest of loops that reads and writes each operand through an affine map."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from memlab.checker.bounds.ops.accesses import counters, require_element
from memlab.checker.bounds.ops.arithmetic import affine_operators
from memlab.checker.bounds.paths import Deferred
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    OPERATIONS,
    SYMBOL,
    TRUE,
    Atom,
    Polynomial,
    Rewriter,
    Term,
    all_of,
    at_most,
    equal,
    next_serial,
    quotient,
    symbol,
)
from memlab.checker.bounds.values import Contents, Shape
from memlab.ir import Op, Value
from memlab.ir.affine import evaluate
from memlab.semantics.dialects.linalg import Map, indexing_maps, outputs
from memlab.semantics.geometry import mixed

RunBody = Callable[[Op], Sequence[Any]]


def structured(state: State, op: Op, run_body: RunBody) -> None:
    written = [op.operands[position] for position in outputs(op)]
    maps = indexing_maps(op)
    if maps is None:
        _without_maps(state, op)
    contents: Sequence[Contents | None] = ()
    if maps is not None and not _is_plainly_safe(state, op, maps):
        for buffer in (value for value in written if value.type.is_memref):
            state.note_write(buffer)
        contents = _run_loops(state, op, maps, run_body)
    results = iter(op.results)
    for value, content in zip(written, contents or [None] * len(written)):
        if value.type.is_memref:
            state.note_write(value, content if written.count(value) == 1 else None)
        elif value.type.is_tensor and (shape := state.shape(value)):
            state.set(next(results), Shape(shape.sizes, contents=content))


def _is_plainly_safe(state: State, op: Op, maps: list[Map]) -> bool:
    """MLIR's verifier has compared static sizes except 0, and the body neither indexes nor gives an index."""
    state.accesses[op] = None
    shaped = [value.type for value in op.operands if value.type.is_shaped]
    return (
        all(type_.shaped.element_count for type_ in shaped)
        and not any(op.operands[position].type.element.integer_bits > 1 for position in outputs(op))
        and all(isinstance(e, int) or e[0] == "input" for each in maps for e in each)
        and all(_only_computes(inner) for block in op.blocks for inner in block.ops)
    )


def _only_computes(op: Op) -> bool:
    if op.dialect in ("arith", "math"):
        return not op.results[0].type.is_tensor
    return op.name in ("linalg.yield", "linalg.index")


def _run_loops(state: State, op: Op, maps: list[Map], run_body: RunBody) -> list[Contents | None]:
    """As in MLIR's lowering, the first operand that shows a loop by itself gives its extent."""
    shapes = [state.shape(v) if v.type.is_memref or v.type.is_tensor else None for v in op.operands]
    extents: dict[int, Term] = {}
    for shape, results in zip(shapes, maps):
        for size, expression in zip(shape.sizes if shape else (), results):
            if not isinstance(expression, int) and expression[0] == "input":
                agree = equal(size, extents.setdefault(expression[1], size))
                state.agreements += [] if agree is TRUE else [(state.path, agree)]
    before, born = state.path, next_serial()
    box = [extents.get(axis, 1) for axis in range(max(extents, default=-1) + 1)]
    point = state.indices[op] = counters(state, box)
    arguments = op.blocks[0].args if op.blocks else []
    for position, (value, shape, results) in enumerate(zip(op.operands, shapes, maps)):
        indices = [evaluate(expression, point, affine_operators(state)) for expression in results]
        if shape:
            require_element(state, op, value, indices)
        if position < min(len(arguments), outputs(op).start) and arguments[position].type.is_integer:
            element = arguments[position].type
            state.set(
                arguments[position], state.loaded(shape, element, indices) if shape else state.get(value)
            )
    yielded = run_body(op)
    state.path = before
    found = []
    for position, known in zip(outputs(op), yielded):
        shape, in_order = shapes[position], tuple(("input", axis) for axis in range(len(box)))
        is_covered = shape and maps[position] == in_order and list(shape.sizes) == box
        is_number = isinstance(known, int | Polynomial)
        found.append(_computed(state, known, point, born) if is_covered and is_number else None)
    return found if len(found) == len(outputs(op)) else []


def _computed(state: State, element: Term, point: list[Term], born: int) -> Contents:
    """The contents that a body yields: its term again, for other indices and with new unknowns."""

    def at(indices: Sequence[Term] | None) -> Term:
        given = dict(zip(point, indices or ()))

        def renewed(atom: Atom) -> Term | None:
            if atom.born < born or atom.term in given:
                return given.get(atom.term, atom.term)
            if isinstance(atom, Deferred):
                return state.deferred(OPERATIONS[atom.kind](*rewriter.operands(atom)), atom.kind)
            if atom.kind != SYMBOL:
                return None
            source = atom.source
            if source and source.position is not None:
                source = source._replace(position=rewriter.term(source.position))
            return symbol(atom.low, atom.high, source)

        rewriter = Rewriter(renewed)
        return rewriter.term(element)

    return at


def _without_maps(state: State, op: Op) -> None:
    shapes = [state.shape(value) for value in op.operands[:2]]
    if op.name == "linalg.softmax" and shapes[0] and shapes[1]:
        state.require(op, all_of(map(equal, shapes[0].sizes, shapes[1].sizes)), op.operands[1])
    elif op.name in ("linalg.pack", "linalg.unpack") and shapes[0] and shapes[1]:
        plain, packed = (shapes[0], shapes[1]) if op.name == "linalg.pack" else (shapes[1], shapes[0])
        _require_tiles(state, op, plain, packed, op.operands[1])
    else:
        state.trusted[op] = None


def _require_tiles(state: State, op: Op, plain: Shape, packed: Shape, subject: Value) -> None:
    """There are just enough tiles. Only padding, or unpacking, may leave the last one unfilled."""
    static, rank = op.integers("static_inner_tiles"), len(plain.sizes)
    dynamic = [value for value in op.operands[2:] if value.type.is_integer]
    count = sum(size < 0 for size in static)
    tiles = [state.raw(size) for size in mixed(static, dynamic[len(dynamic) - count :])]
    may_be_unfilled = op.name == "linalg.unpack" or len(op.operands) > 2 + count
    tile_of = dict(zip(op.integers("inner_dims_pos"), tiles))
    goals = [equal(size, tile) & at_most(1, tile) for size, tile in zip(packed.sizes[rank:], tiles)]
    for outer, axis in zip(packed.sizes, op.integers("outer_dims_perm") or range(rank)):
        size, tile = plain.sizes[axis], tile_of.get(axis, 1)
        goals.append(equal(outer, -quotient(-size, tile)) if may_be_unfilled else equal(outer * tile, size))
    state.require(op, all_of(goals), subject)


def index(state: State, op: Op) -> None:
    owner = next((outer for outer in op.ancestors() if outer in state.indices), None)
    axis = int((op.attr("dim") or "0").split()[0])
    if owner and axis < len(state.indices[owner]):
        state.set(op.results[0], state.indices[owner][axis])
