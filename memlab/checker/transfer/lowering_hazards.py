"""Alarms for what goes wrong only in the code that MLIR compiles an op to."""

from __future__ import annotations

from collections.abc import Sequence

from memlab.checker.domain.abstract_heap import Pointer
from memlab.checker.domain.alarms import DESCRIPTOR, LOWERING, Alarm
from memlab.checker.domain.pointer_equality import same
from memlab.checker.domain.state import AbstractState
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.ir import Op, Type, Value
from memlab.semantics import STACK, Effects, Role
from memlab.semantics.dialects.concurrent import tasks


def check_shifted_views(
    state: AbstractState, op: Op, entries: Sequence[tuple[int, int]], retained: Sequence[int]
) -> None:
    """`bufferization.dealloc` is lowered to comparisons of addresses, which a shifted view defeats."""
    if not state.facts.has_shifted_views:
        return
    d, listed = state.d, [*entries, *((pointer, FALSE) for pointer in retained)]
    for view, frees_view in listed:
        if not d.map("is shifted", lambda p: isinstance(p, Pointer) and bool(p.pool) and p.shift != 0, view):
            continue
        for other, frees_other in listed:
            is_shared = d.among(same(state, view, other, by_address=False), (1,))
            looks_apart = d.among(same(state, view, other, by_address=True), (0, "either"))
            is_freed = d.both(state.path, d.either(frees_view, frees_other))
            state.heap.alarm(d.both(is_freed, d.both(is_shared, looks_apart)), Alarm(LOWERING, op))


def check_descriptors(state: AbstractState, op: Op, effects: Effects) -> None:
    """An unranked memref points to a descriptor on the stack. Only a return makes a copy of that."""
    if effects.role is Role.YIELD:
        flow = op.parent and state.effects(op.parent).contract.regions
        outlives = flow and flow.scopes_stack and flow.kind != "loop"
        escapes = outlives and any(_is_unranked(value.type) for value in op.operands)
    elif op.name == tasks.STORE:
        escapes = _is_unranked(op.operands[0].type)
    else:
        written = (op.operands[position] for position in effects.writes if effects.role is not Role.CALL)
        escapes = any(_is_unranked(v.type.element) and not _ends_with(state, v, op) for v in written)
    if escapes:
        state.heap.alarm(state.path, Alarm(DESCRIPTOR, op))


def borrows_a_descriptor(task: Op) -> bool:
    """Whether a task uses an unranked memref from outside it."""
    used = (value for op in task.walk()[1:] for value in op.operands if _is_unranked(value.type))
    return any(not task.regions[0].encloses(value.block.region) for value in used)


def _is_unranked(type_: Type) -> bool:
    return type_.is_memref and type_.shaped.shape is None


def _ends_with(state: AbstractState, table: Value, op: Op) -> bool:
    """Whether a table is on the stack of the op's own block, and so outlives nothing that the op sees."""
    return table.op is not None and table.block is op.block and state.effects(table.op).allocator == STACK
