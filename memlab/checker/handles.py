"""Values that are no buffers but refer to one: tensors, tokens, and whatever is made of addresses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from memlab.checker.diagrams import FALSE
from memlab.checker.heap import INCOMING, LOCAL, POINTER
from memlab.checker.state import State
from memlab.checker.survey import integer_bits
from memlab.contracts import GLOBAL, Effects, Role
from memlab.contracts.selectors import positions
from memlab.ir import Op, Value

_MOST_REFERENTS = 16


def is_raw(value: Value) -> bool:
    """Whether a handle is of a sort that can be kept in memory."""
    return not value.type.text.startswith("tensor<") and "token" not in value.type.text


def can_refer(value: Value) -> bool:
    type_ = value.type
    if type_.text.startswith("vector<"):
        type_ = type_.shaped.element
    return type_.text.startswith(("!", "tensor<")) or integer_bits(type_) >= 32


def bounded(state: State, pointers: Iterable[int], op: Op) -> tuple[int, ...]:
    """The pointers for a handle to keep. Those beyond a limit are exposed instead."""
    found = [p for p in dict.fromkeys(pointers) if state.d.marks[p] & (LOCAL | INCOMING)]
    for pointer in found[_MOST_REFERENTS:]:
        state.heap.expose(pointer, state.path, op)
    return tuple(found[:_MOST_REFERENTS])


def consume(state: State, op: Op, effects: Effects) -> list[tuple[Value, int]]:
    """Count the op as a use of all that its operands refer to, and return those."""
    found = [(value, pointer) for value in op.operands for pointer in state.referents(value)]
    for value, pointer in found:
        if is_raw(value) and _may_store(op, effects, value):
            state.heap.expose(pointer, state.path, op)
        else:
            state.heap.use(pointer, state.path, op)
    return found


def _may_store(op: Op, effects: Effects, value: Value) -> bool:
    if effects.role is Role.CALL:
        return False  # the ABI lends arguments for the call only
    looks_like_store = not effects.declared and len(op.operands) > 1 and value is op.operands[0]
    return bool(effects.writes) or (looks_like_store and not op.results)


def hand_on(state: State, op: Op, effects: Effects, consumed: Sequence[tuple[Value, int]]) -> None:
    """Let the results refer to what the contract says, and to what the operands referred to."""
    d, heap = state.d, state.heap
    # A token of an asynchronous free is awaited after the free.
    inherited = [(value, d.pick(heap.dead(pointer), FALSE, pointer)) for value, pointer in consumed]
    buffers = [state.frame.values[value] for value in op.operands if value.type.is_buffer]
    if consumed and effects.allocator == GLOBAL:
        for position in effects.fresh:
            state.define(op.results[position], _buffer_from(state, [pointer for _, pointer in consumed]))
    is_copy = effects.role is not Role.CALL and effects.allocator != GLOBAL
    copies = positions(effects.contract.fresh, op, op.results) if is_copy else ()
    for position, result in enumerate(op.results):
        if position in copies:
            continue
        if position in effects.handles or can_refer(result):
            own = buffers if position in effects.handles else []
            if own and "token" in result.type.text and result not in state.survey.used:
                for pointer in own:  # nothing waits for this op to end
                    heap.expose(pointer, state.path, op)
            passed = [pointer for value, pointer in inherited if _passes(op, value, result)]
            state.define(result, None, bounded(state, own + passed, op))


def _buffer_from(state: State, referents: list[int]) -> int:
    """A buffer made from a handle lies anywhere within what that refers to, or is someone else's copy."""
    heap, foreign = state.heap, state.heap.stranger()
    views = [state.d.pick(heap.marked(p, POINTER), heap.shifted(p, object()), foreign) for p in referents]
    return state.integers.any_of([foreign, *views])


def _passes(op: Op, operand: Value, result: Value) -> bool:
    """A tensor's elements and sizes refer to nothing, and a computed tensor at most to its destination."""
    if not operand.type.text.startswith("tensor<"):
        return not (operand.type.text.startswith("!") and 0 < integer_bits(result.type) < 64)
    return result.type is operand.type or not (op.regions or integer_bits(result.type))
