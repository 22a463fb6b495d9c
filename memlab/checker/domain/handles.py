"""Handles are values that refer to a buffer without being one: tensors and raw pointers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from memlab.checker.domain.abstract_heap import INCOMING, LOCAL, POINTER
from memlab.checker.domain.state import AbstractState
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.ir import I1, Op, Value
from memlab.semantics import GLOBAL, Effects, Role
from memlab.semantics.selectors import positions

_MOST_REFERENTS = 16
# Their results are made of an operand's own bits, not of what it points to.
_CONVERSIONS = ("llvm.ptrtoint", "llvm.bitcast", "llvm.extractvalue", "builtin.unrealized_conversion_cast")


def is_storable(handle: Value) -> bool:
    """Whether a handle is of a type that can be kept in memory."""
    return not (handle.type.is_tensor or handle.type.is_buffer)


def can_refer(value: Value) -> bool:
    """Whether a value of this type can refer to a buffer."""
    type_ = value.type.element if value.type.is_vector else value.type
    return (type_.is_of_a_dialect and not type_.is_token) or type_.is_tensor or type_.integer_bits >= 32


def bounded(state: AbstractState, pointers: Iterable[int], op: Op) -> tuple[int, ...]:
    """The pointers for a handle to keep. Those beyond a limit are exposed instead."""
    found = [p for p in dict.fromkeys(pointers) if state.d.marks[p] & (LOCAL | INCOMING)]
    for pointer in found[_MOST_REFERENTS:]:
        state.heap.expose(pointer, state.path, op)
    return tuple(found[:_MOST_REFERENTS])


def consume(state: AbstractState, op: Op, effects: Effects) -> list[tuple[Value, int]]:
    """Count the op as a use of all that its operands refer to, and return those."""
    if not (state.frame.handles or state.facts.addresses):
        return []
    # With no contract, a terminator or an op with regions may pass on whatever it is given.
    is_opaque = not effects.declared and (op is op.block.ops[-1] or bool(op.regions))
    given = [value for inner in op.walk() for value in inner.operands] if is_opaque else op.operands
    found = [(value, pointer) for value in given for pointer in state.referents(value)]
    for value, pointer in found:
        if is_opaque or (is_storable(value) and _may_store(op, effects, value)):
            state.heap.expose(pointer, state.path, op)
        else:
            state.heap.use(pointer, state.path, op)
    return found


def _may_store(op: Op, effects: Effects, value: Value) -> bool:
    """Whether a pointer or address may go where it is not followed: into memory, a region or another type."""
    if effects.role is Role.CALL or op.attr("callee"):
        return False  # the ABI lends arguments for the call only
    if effects.writes or op.regions or any(result.type.is_tensor for result in op.results):
        return not value.type.is_of_a_dialect or value.type.is_raw or bool(effects.writes)
    if not effects.declared and not op.results:
        return len(op.operands) > 1 and value is op.operands[0] if op.dialect == "llvm" else True
    if value.type.is_of_a_dialect and op.name not in _CONVERSIONS:
        return False  # a narrow result is data that the op has read
    return any(not (can_refer(v) or v.type.is_buffer or v.type is I1) for v in op.results)


def leave_body(state: AbstractState, op: Op) -> None:
    """Expose what a body's terminator refers to, since its op stores or combines what is yielded."""
    flow = op.parent and state.effects(op.parent).contract.regions
    for value in filter(is_storable, op.operands) if flow and flow.kind == "body" else ():
        for pointer in state.referents(value):
            state.heap.expose(pointer, state.path, op)


def makes_handles(op: Op, effects: Effects) -> bool:
    return bool(effects.handles or (op.regions and op.results and effects.contract.handles != ()))


def propagate(state: AbstractState, op: Op, effects: Effects, consumed: Sequence[tuple[Value, int]]) -> None:
    """Let the results refer to what the contract says, and to what the operands referred to."""
    if consumed and effects.allocator == GLOBAL:
        for position in effects.fresh:
            state.define(op.results[position], _buffer_from(state, consumed))
    inherited = [(value, state.d.pick(state.heap.dead(p), FALSE, p)) for value, p in consumed]
    declared = positions(effects.contract.handles, op, op.results) if makes_handles(op, effects) else ()
    is_copy = effects.role is not Role.CALL and effects.allocator != GLOBAL
    copies = positions(effects.contract.fresh, op, op.results) if is_copy else ()
    for position, result in enumerate(op.results):
        pointers = [pointer for value, pointer in inherited if _passes(op, effects, value, result)]
        if position in declared and not (result.type.is_buffer or result.type.stands_for_work):
            pointers += _declared_referents(state, op, effects, result)
        elif position in copies or not can_refer(result):
            continue
        state.define(result, None, bounded(state, pointers, op))


def _declared_referents(state: AbstractState, op: Op, effects: Effects, handle: Value) -> list[int]:
    """A declared handle refers to what its op allocates, and to each outer buffer that the op uses."""
    ops, values = op.walk(), state.frame.values
    within = {inner.block for inner in ops[1:]}
    used = [values[v] for inner in ops for v in inner.operands if v.type.is_buffer and v.block not in within]
    return used + [values[op.results[position]] for position in effects.fresh]


def _buffer_from(state: AbstractState, consumed: Sequence[tuple[Value, int]]) -> int:
    """The pointer of a buffer made from handles: into something that they refer to, or to a foreign copy."""
    heap, options = state.heap, [state.heap.unknown_pointer()]
    for handle, pointer in consumed:
        # A slice of a tensor becomes a subview, which keeps the aligned pointer.
        keeps_address = handle.type.is_tensor or (handle.op and state.effects(handle.op).handles)
        view = pointer if keeps_address else heap.shifted(pointer, object())
        options.append(state.d.pick(heap.marked(pointer, POINTER), view, options[0]))
    return state.integers.any_of(options)


def _passes(op: Op, effects: Effects, operand: Value, result: Value) -> bool:
    """Whether a result inherits an operand's referents.

    A tensor's elements and sizes refer to nothing, and a computed tensor at most to its destination.
    """
    if not operand.type.is_tensor:
        is_data = operand.type.is_of_a_dialect and 0 < result.type.integer_bits < 64
        return not is_data or op.name in _CONVERSIONS
    destinations = [op.operands[i] for i in positions(effects.contract.writes, op, op.operands)]
    if destinations and operand not in destinations:
        return False
    return result.type is operand.type or not (op.regions or result.type.integer_bits)
