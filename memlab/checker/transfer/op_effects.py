"""The transfer function: what one op does to the state, according to its contract."""

from __future__ import annotations

from memlab.checker.domain import buffer_cells, handles
from memlab.checker.domain.abstract_heap import FOREIGN, Shares
from memlab.checker.domain.alarms import Alarm
from memlab.checker.domain.pointer_equality import same
from memlab.checker.domain.state import AbstractState, ExternalInput
from memlab.checker.structure.module_facts import host_allocation_sizes, is_ownership_assertion
from memlab.checker.structure.statuses import ABSENT, LENT
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.terms import Term
from memlab.checker.transfer import lowering_hazards, pointer_ops
from memlab.checker.transfer.integer_ops import RULES
from memlab.interpreter.records.faults import ASSERTION, LEAK
from memlab.ir import I1, Op, Value
from memlab.semantics import GLOBAL, MANUAL, STACK, Effects, Role
from memlab.semantics.dialects import BUILTIN_DIALECTS, allocation_sizes
from memlab.semantics.execution import is_open_to_witness, never_returns, sizing_operands

_PASSING_ON = (Role.YIELD, Role.RETURN, Role.BRANCH)


def execute(state: AbstractState, op: Op, effects: Effects) -> None:
    """Run any op but a call of a function with a body. The regions of an op have run already."""
    if state.facts.has_pointers and (effects.touches_buffers or op.dialect == "llvm"):
        pointer_ops.execute(state, op, effects, _execute)
    else:
        _execute(state, op, effects)


def _execute(state: AbstractState, op: Op, effects: Effects) -> None:
    role, frame = effects.role, state.frame
    if role in _PASSING_ON and not (effects.reads or effects.writes or effects.frees or effects.captures):
        if effects.touches_buffers and role is Role.YIELD:
            buffer_cells.yield_to_memory(state, op)
            lowering_hazards.check_descriptors(state, op, effects)
        if role is Role.YIELD and op.operands and (frame.handles or state.facts.addresses):
            handles.leave_body(state, op)
    elif op.name in RULES and _compute_integer(state, op):
        return
    elif role is Role.SELECT and op.operands[0].type is I1:
        _select(state, op, effects)
    elif role is Role.ASSERT:
        _assert(state, op)
    elif role is Role.ADDRESS:
        buffer_cells.forget(state, frame.descriptors.get(op.operands[0]), op)
        state.inputs_read.clear()
        state.define(op.results[0], frame.values[op.operands[0]])
    elif role is Role.CONDITIONAL_FREE:
        _free_unless_retained(state, op, effects)
    else:
        _by_contract(state, op, effects)


def _compute_integer(state: AbstractState, op: Op) -> bool:
    """Define the result by the op's integer rule. Return False if the rule cannot tell it."""
    result, known = op.results[0], state.frame.handles
    if not result.type.integer_bits or (node := RULES[op.name](state, op)) is None:
        return False
    state.define(result, node)
    if known and result.type is not I1:  # at any width, since the parts of an address can be joined again
        passed = [pointer for value in op.operands for pointer in known.get(value, ())]
        state.define(result, None, handles.bounded(state, passed, op))
    return True


def _assert(state: AbstractState, op: Op) -> None:
    holds = state.condition(op.operands[0])
    if is_ownership_assertion(op):
        state.heap.alarm(state.d.both(state.path, state.d.negate(holds)), Alarm(ASSERTION, op))
    if op not in state.facts.within_tasks:
        state.path = state.d.both(state.path, holds)


def _select(state: AbstractState, op: Op, effects: Effects) -> None:
    d, frame, (test, first, second), result = state.d, state.frame, op.operands, op.results[0]
    if first in frame.values or frame.handles:
        chosen = state.condition(test)
        buffer_cells.touch(state, op, effects)
        referents = [d.pick(chosen, pointer, FALSE) for pointer in frame.handles.get(first, ())]
        referents += [d.pick(chosen, FALSE, pointer) for pointer in frame.handles.get(second, ())]
        node = d.pick(chosen, frame.values[first], frame.values[second]) if first in frame.values else None
        state.define(result, node, handles.bounded(state, referents, op))


def _allocators(op: Op, effects: Effects) -> tuple[str, ...]:
    return (effects.allocator,) if op.attr(MANUAL) is None else (effects.allocator, LENT)


def _free_unless_retained(state: AbstractState, op: Op, effects: Effects) -> None:
    """Run `bufferization.dealloc`, whose results say which retained buffers are now owned."""
    d, heap = state.d, state.heap
    buffers, conditions, retained = op.segments()
    kept = [state.frame.values[value] for value in retained]
    owned, freed = [FALSE] * len(kept), []
    entries = [(state.frame.values[b], state.condition(c)) for b, c in zip(buffers, conditions)]
    for (buffer, wanted), shadowed in zip(entries, _shadows(state, entries)):
        if wanted:
            pointer = d.restrict(buffer, wanted)
            equal = [same(state, pointer, other, by_address=False) for other in kept]
            owned = [d.either(before, d.both(wanted, here)) for before, here in zip(owned, equal)]
            freed.append((pointer, d.both(d.both(wanted, d.negate(d.any([*equal, shadowed]))), state.path)))
    lowering_hazards.check_shifted_views(state, op, entries, kept)
    heap.free(freed, _allocators(op, effects), op)
    for result, node in zip(op.results, owned):
        state.define(result, node)


def _shadows(state: AbstractState, entries: list[tuple[int, int]]) -> list[int]:
    """For each entry, where an earlier one is the same allocation and has a false condition."""
    d, found = state.d, []
    if all(wanted == TRUE for _, wanted in entries[:-1]):
        return [FALSE] * len(entries)
    cases = [(buffer, case) for buffer, wanted in entries for case in (wanted, d.negate(wanted))]
    shares = state.heap.all_shares([d.restrict(buffer, case) if case else FALSE for buffer, case in cases])
    idle: Shares = {}
    for if_wanted, if_not, (_, wanted) in zip(shares[::2], shares[1::2], entries):
        found.append(d.any([d.both(at, idle.get(pool, FALSE)) for pool, at in if_wanted.items()]))
        for pool, at in if_not.items():
            idle[pool] = d.either(idle.get(pool, FALSE), d.both(at, d.negate(wanted)))
    return found


def _by_contract(state: AbstractState, op: Op, effects: Effects) -> None:
    """The general transfer function: use the operands, define the results, then apply the effects."""
    flow = effects.contract.regions
    defines_results = not flow or flow.kind == "body"  # otherwise its regions have yielded them
    if effects.touches_buffers:
        _use_buffers(state, op, effects)
        lowering_hazards.check_descriptors(state, op, effects)
        if effects.role in (Role.LOAD, Role.STORE) and buffer_cells.access(state, op, effects):
            return
    elif not defines_results:
        return
    consumed = handles.consume(state, op, effects) if defines_results else []
    is_external = effects.role is Role.CALL or not effects.declared
    if is_external or op.attr("kernel") or any(v.type.is_raw and not v.type.is_buffer for v in op.operands):
        buffer_cells.forget_shared(state, op)  # it may write to a global, or through a raw pointer
    elif op.dialect not in BUILTIN_DIALECTS or state.facts.pending:
        state.inputs_read.clear()  # an integer may be an address to it, or a transfer may land
    if defines_results and op.results:
        _define_unknown_results(state, op, effects, is_external)
    if effects.touches_buffers:
        _change_buffers(state, op, effects)
    if consumed or handles.makes_handles(op, effects):
        handles.propagate(state, op, effects, consumed)
    if never_returns(op, state.facts.symbols) and op not in state.facts.within_tasks:
        state.path = FALSE


def _use_buffers(state: AbstractState, op: Op, effects: Effects) -> None:
    used = (*effects.reads, *effects.writes, *(i for i in effects.lingers if i not in effects.frees))
    for position in dict.fromkeys(used) if effects.known else range(len(op.operands)):
        buffer = op.operands[position]
        if buffer.type.is_buffer and state.heap.dead(pointer := state.frame.values[buffer]):
            is_empty = state.d.any([_is_empty(state, v) for v in sizing_operands(op, effects, buffer)])
            state.heap.use(pointer, state.d.both(state.path, state.d.negate(is_empty)), op)


def _is_empty(state: AbstractState, buffer: Value) -> int:
    """Where a buffer is known to have no elements. A summary is not split by its parameters' sizes."""
    known = state.descriptor(buffer)
    if 0 in (*(buffer.type.shaped.shape or ()), *known.shape):
        return TRUE
    sizes = () if known.parameter else known.sizes.values()
    return state.d.any([state.integers.apply("eq", 64, size, FALSE) for size in sizes])


def _define_unknown_results(state: AbstractState, op: Op, effects: Effects, is_external: bool) -> None:
    """Give an unknown to each result that the contract does not describe, and let a witness choose it."""
    for result in op.results:
        if not result.type.is_buffer or not effects.known or effects.role is Role.LOAD:
            state.define(result, state.unknown(result))
    may_be_chosen = is_external or op.name in state.facts.declared
    if may_be_chosen and is_open_to_witness(op, state.facts.contracts, state.facts.symbols):
        state.external_inputs.append(
            ExternalInput(op, state.path, [*map(state.frame.values.get, op.results)])
        )


def _change_buffers(state: AbstractState, op: Op, effects: Effects) -> None:
    """Apply the captures, frees, allocations and views of a contract."""
    heap, values = state.heap, state.frame.values
    if op.name == "memref.cast" and effects.views:
        state.define_cast(op.results[0], op.operands[0])
        return
    buffer_cells.touch(state, op, effects)
    for position in effects.captures:
        heap.expose(values[op.operands[position]], state.path, op, kept=effects.role is not Role.STORE)
    if effects.role is Role.REALLOC:
        _reallocate(state, op, effects)
        return
    for position in effects.frees:
        heap.free([(values[op.operands[position]], state.path)], _allocators(op, effects), op)
    for position in effects.fresh:
        _allocate(state, op, effects, op.results[position])
    for position, source in effects.views:
        state.define(op.results[position], _view_of(state, op, effects, values[op.operands[source]]))
    for position, sources in effects.aliases:
        options = [values[op.operands[source]] for source in sources]
        options += [values[op.results[position]]] if position in effects.fresh else []
        state.define(op.results[position], _view_of(state, op, effects, state.integers.any_of(options)))


def _view_of(state: AbstractState, op: Op, effects: Effects, pointer: int) -> int:
    """The pointer of a view, which is its source's unless the op shifts the address."""
    if not effects.contract.shifts:
        return pointer
    amount = state.d.value.get(state.frame.values[op.operands[1]]) if op.name == "memref.view" else None
    return state.heap.shifted(pointer, amount if isinstance(amount, int | Term) else object())


def _new_allocation(state: AbstractState, op: Op, allocator: str, where: int) -> int:
    d = state.d
    return state.heap.allocate(d.ite(where, d.leaf(allocator), d.leaf(ABSENT)), d.leaf(Alarm(LEAK, op)))


def _allocate(state: AbstractState, op: Op, effects: Effects, result: Value) -> None:
    if effects.allocator == GLOBAL:
        symbol = effects.role is Role.GLOBAL and state.facts.symbols.lookup(op, op.attr("name") or "")
        state.define(
            result, state.heap.pointer(FOREIGN, None, symbol) if symbol else state.heap.unknown_pointer()
        )
        if symbol:
            buffer_cells.track_shared(state, result, symbol)
        return
    pointer = _new_allocation(state, op, effects.allocator, state.path)
    state.define(result, pointer)
    if effects.allocator == STACK:
        state.frame.stack.append(pointer)
    if (sizes := host_allocation_sizes(op, effects)) is not None:
        buffer_cells.track(state, result)
        for axis, size in enumerate(sizes):
            if isinstance(size, Value):
                state.descriptor(result).sizes[axis] = state.frame.values[size]


def _reallocate(state: AbstractState, op: Op, effects: Effects) -> None:
    """Compiled code moves only a buffer that grows. The op's definition lets it move any."""
    d, values, old, new = state.d, state.frame.values, op.operands[0], op.results[0]
    buffer_cells.forget(state, state.frame.descriptors.get(old), op)
    size = values[op.operands[1]] if len(op.operands) > 1 else state.size(new, 0)
    grows = state.integers.apply("ult", 64, state.size(old, 0), size) if allocation_sizes(op) else TRUE
    moves = d.either(grows, state.integers.condition())
    where = d.both(state.path, moves)
    state.heap.free([(values[old], where)], _allocators(op, effects), op)
    state.define(new, d.pick(moves, _new_allocation(state, op, effects.allocator, where), values[old]))
    state.descriptor(new).sizes[0] = size
