"""What the LLVM dialect's ops do beyond their contracts: to addresses, to the stack and to small tables."""

from __future__ import annotations

from collections.abc import Callable

from memlab.checker.domain import buffer_cells, byte_cells
from memlab.checker.domain.abstract_heap import ALIGNED, Pointer
from memlab.checker.domain.alarms import ESCAPE, Alarm
from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.statuses import DEAD
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.interpreter.records.faults import INVALID_FREE
from memlab.ir import Op
from memlab.semantics import STACK, Effects, Role
from memlab.semantics.dialects import llvm

# Gives False to leave the op to its contract.
Rule = Callable[[AbstractState, Op], bool]
Transfer = Callable[[AbstractState, Op, Effects], None]


def is_shifted(state: AbstractState, pointer: int) -> int:
    return state.d.map(
        "is shifted", lambda p: isinstance(p, Pointer) and bool(p.pool) and p.shift != 0, pointer
    )


def _null(state: AbstractState, op: Op) -> bool:
    state.define(op.results[0], FALSE)
    return op.results[0].type.is_buffer


def _element_pointer(state: AbstractState, op: Op) -> bool:
    address, values = llvm.address_of(op), state.frame.values
    buffer_cells.forget(state, state.frame.descriptors.get(address.base), op)
    amount = byte_cells.offset_of(state, address)
    base = byte_cells.as_pointer(state, values[address.base], or_null=False)
    state.define(op.results[0], state.heap.shifted(base, object() if amount is None else amount))
    return True


def _align(state: AbstractState, op: Op) -> bool:
    source, result = op.operands[0], op.results[0]
    amount = ALIGNED if llvm.IS_ALIGNED_POINTER in op.attributes else object()
    base = byte_cells.as_pointer(state, state.frame.values[source], or_null=False)
    state.define(result, state.heap.shifted(base, amount))
    byte_cells.hand_over(state, op, source, result)
    return True


def _to_pointer(state: AbstractState, op: Op) -> bool:
    """An address that is followed exactly is its pointer. One that arithmetic has changed is a handle."""
    if op.operands[0] in state.frame.handles:
        return False
    state.define(op.results[0], byte_cells.as_pointer(state, state.frame.values[op.operands[0]]))
    return True


def _fields(state: AbstractState, op: Op) -> bool:
    def start(p: object) -> int:
        if not isinstance(p, Pointer):
            return state.heap.unknown_pointer()
        return state.heap.pointer(p.mark, p.pool) if p.pool else state.heap.unknown_pointer(p.mark)

    memref, (allocated, aligned, *numbers) = op.operands[0], op.results
    state.define(allocated, state.d.map(None, start, state.frame.values[memref]))
    state.define(aligned, state.frame.values[memref])
    byte_cells.share_with_pointers(state, op, memref, allocated, aligned)
    rank = len(numbers) // 2
    for axis, number in enumerate(numbers, -1):
        state.define(number, state.size(memref, axis) if 0 <= axis < rank else state.unknown(number))
    return True


def _memref(state: AbstractState, op: Op) -> bool:
    aligned, result, values = op.operands[0], op.results[0], state.frame.values
    state.define(result, byte_cells.as_pointer(state, values[aligned], or_null=False))
    sizes = [values[size] for size in op.operands[2 : 1 + len(op.operands) // 2] if op.name == llvm.MEMREF]
    if not byte_cells.share_with_memref(state, op, aligned, result, sizes[0] if sizes else FALSE):
        state.descriptor(result).sizes = dict(enumerate(sizes))
    if op.name == llvm.MEMREF_AT:
        state.heap.use(values[op.operands[2]], state.path, op)
    return True


def _pair(state: AbstractState, op: Op) -> bool:
    """A memref is one pointer here, and freeing it frees that one's allocation."""
    d, (allocated, aligned) = state.d, (state.frame.values[value] for value in op.operands)
    first, second = state.heap.all_shares((allocated, aligned))
    apart = [d.differ(first.get(pool, FALSE), second.get(pool, FALSE)) for pool in first | second]
    state.heap.alarm(d.both(state.path, d.any([*apart, is_shifted(state, allocated)])), Alarm(ESCAPE, op))
    return True


def _on_bytes(state: AbstractState, op: Op) -> bool:
    """A copy or fill of no bytes uses nothing."""
    if len(op.operands) < 3 or op.results:
        return False
    d, values, size = state.d, state.frame.values, op.operands[2]
    for pointer in (
        value for value in op.operands if value.type.is_buffer and state.heap.dead(values[value])
    ):
        is_empty = state.integers.apply("eq", size.type.integer_bits, values[size], FALSE)
        state.heap.use(values[pointer], d.both(state.path, d.negate(is_empty)), op)
    buffer_cells.touch(state, op, state.effects(op))
    return not any(state.referents(value) for value in op.operands)


def _stack_save(state: AbstractState, op: Op) -> bool:
    state.define(op.results[0], state.d.leaf(len(state.frame.stack)))
    return True


def _stack_restore(state: AbstractState, op: Op) -> bool:
    depth = state.d.value.get(state.frame.values[op.operands[0]])
    if isinstance(depth, int):
        state.heap.end_scope(state.frame.stack[depth:], state.path, op)
    else:
        state.heap.alarm(state.path, Alarm(ESCAPE, op))
    return True


def _lifetime_start(state: AbstractState, op: Op) -> bool:
    d, heap = state.d, state.heap
    for pool, at in heap.shares(state.frame.values[op.operands[0]]).items():
        heap.set_status(pool, d.both(d.both(state.path, at), d.among(pool.status, (DEAD,))), d.leaf(STACK))
    byte_cells.leave_unset(state, op, op.operands[0])
    return True


def _lifetime_end(state: AbstractState, op: Op) -> bool:
    state.heap.end_scope([state.frame.values[op.operands[0]]], state.path, op)
    return True


_RULES: dict[str, Rule] = {
    **{f"llvm.intr.{name}": _on_bytes for name in ("memcpy", "memmove", "memset")},
    **dict.fromkeys((llvm.MEMREF, llvm.MEMREF_AT), _memref),
    llvm.ALIGN: _align,
    llvm.FIELDS: _fields,
    llvm.PAIR: _pair,
    llvm.LIFETIME_START: _lifetime_start,
    llvm.LIFETIME_END: _lifetime_end,
    "llvm.load": byte_cells.load,
    "llvm.store": byte_cells.store,
    "llvm.mlir.zero": _null,
    "llvm.getelementptr": _element_pointer,
    "llvm.inttoptr": _to_pointer,
    "llvm.intr.stacksave": _stack_save,
    "llvm.intr.stackrestore": _stack_restore,
}


def execute(state: AbstractState, op: Op, effects: Effects, otherwise: Transfer) -> None:
    """Run an op of a module that has pointers. `otherwise` runs it as in any module."""
    values = state.frame.values
    for pointer in (op.operands[i] for i in effects.frees if op.operands[i].type.is_raw):
        state.heap.alarm(
            state.d.both(state.path, is_shifted(state, values[pointer])), Alarm(INVALID_FREE, op)
        )
    rule = _RULES.get(op.name)
    if (
        rule
        and llvm.UNFOLLOWED not in op.attributes
        and op.name not in state.facts.declared
        and rule(state, op)
    ):
        return
    otherwise(state, op, effects)
    for result in (op.results[position] for position in effects.fresh):
        if result.type.is_raw:
            byte_cells.track(state, result, effects)
        elif result.type.is_memref and (effects.role is Role.CALL or llvm.is_padded(op)):
            values[result] = state.heap.shifted(values[result], ALIGNED)
