"""Runs an entry point on all inputs that the function-boundary ABI allows."""

from __future__ import annotations

from memlab.checker.domain import buffer_cells, global_cells
from memlab.checker.domain.abstract_heap import FOREIGN
from memlab.checker.domain.alarms import ESCAPE, Alarm
from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.summaries import Summaries
from memlab.checker.proof.symbolic_execution import Executor
from memlab.checker.structure.module_facts import is_program
from memlab.checker.structure.statuses import DEAD, EXPOSED_STACK, LENT
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.checker.transfer.pointer_ops import is_shifted
from memlab.interpreter.records.faults import ABI_VIOLATION
from memlab.ir import Op, Value
from memlab.semantics import STACK
from memlab.semantics.addresses import stands_for_a_buffer
from memlab.semantics.resources import sparse

_NOT_RETURNABLE = (STACK, EXPOSED_STACK, LENT)


def run_entry(function: Op, summaries: Summaries, depth: int = 0) -> AbstractState:
    """Run an entry point and return the final state, whose heap has the alarms."""
    parameters = function.regions[0].blocks[0].args
    offered: list[Value] = [p for p in parameters if p.type.is_buffer and summaries.facts.frees_manually]
    state, taken = _run(function, summaries, depth, offered)
    # Only an argument that a manual free really takes is assumed to share no allocation with the others.
    return state if taken == offered else _run(function, summaries, depth, taken)[0]


def _run(
    function: Op, summaries: Summaries, depth: int, offered: list[Value]
) -> tuple[AbstractState, list[Value]]:
    """Run it with these arguments open to a manual free. Also list those of them that may be freed."""
    state = AbstractState(summaries.facts, summaries.d)
    d, heap = state.d, state.heap
    lent = {parameter: heap.allocate(d.leaf(LENT), FALSE) for parameter in offered}
    for parameter in function.regions[0].blocks[0].args:
        state.define_parameter(parameter, lent.get(parameter))
        buffer_cells.track_shared(state, parameter, parameter)
    if state.facts.follows_data:
        every = state.facts.private_memory.global_cells.values()
        global_cells.initialize(state, every if is_program(function) else summaries.restored)
    executor = Executor(state, summaries, depth)
    executor.run_body(function)
    if work := executor.work:
        work.leave_entry(function)

    for table, pointer in lent.items():
        if heap.dead(pointer):  # the caller finds nothing in a table that has been freed
            buffer_cells.forget(state, state.shared_tables.get(table), function)
    returns = state.frame.returns
    anywhere = d.any([where for _, where, _ in returns])
    kept = [
        (pointer, where)
        for op, where, values in returns
        for pointer in _check_return(state, function, op, where, values)
    ]
    if not is_program(function):
        heap.end_scope(state.frame.stack, anywhere, function)
    shares = heap.all_shares([pointer for pointer, _ in kept])
    held = [
        (pool, d.both(at, where)) for found, (_, where) in zip(shares, kept) for pool, at in found.items()
    ]
    heap.report_leaks(anywhere, heap.sum(held))
    return state, [parameter for parameter, pointer in lent.items() if heap.having(pointer, (DEAD,))]


def _check_return(state: AbstractState, function: Op, op: Op, where: int, values: list[Value]) -> list[int]:
    """Check what the caller is left with, and list the pointers that it can reach."""
    d, heap, frame = state.d, state.heap, state.frame
    returned = [value for value in values if value.type.payload.is_buffer]
    results = [frame.values[value] for value in returned]
    tables = [*state.shared_tables.values(), *(frame.descriptors.get(value) for value in values)]
    cells = [table.cells for table in tables if table and table.cells and table.holds_pointers]
    stored = [pointer for table in cells for pointer in table.values()]
    has_caller = not is_program(function)
    for value, pointer in zip(returned, results):
        # A sparse kernel returns the argument that it has updated in place.
        foreign = heap.marked(pointer, FOREIGN) if has_caller and not value.type.is_sparse else FALSE
        borrowed = d.either(foreign, heap.having(pointer, _NOT_RETURNABLE))
        heap.alarm(d.both(where, borrowed), Alarm(ABI_VIOLATION, op))
        heap.use(pointer, where, op)
    referents = [pointer for value in values for pointer in frame.handles.get(value, ())]
    for pointer in stored + referents if has_caller or results else referents:
        heap.alarm(d.both(where, heap.having(pointer, (DEAD, STACK, EXPOSED_STACK))), Alarm(ESCAPE, op))
    whole = [value for value in values if stands_for_a_buffer(value, state.facts.contracts)]
    handed_over = [pointer for value in whole for pointer in state.referents(value)]
    return [_owning(state, pointer) for pointer in results + handed_over + stored if d.marks[pointer]]


def _owning(state: AbstractState, pointer: int) -> int:
    """A view of a sparse tensor's storage gives the caller no way to free the tensor."""
    if sparse.ALLOCATOR not in state.facts.statuses:
        return pointer
    is_view = state.d.both(state.heap.having(pointer, (sparse.ALLOCATOR,)), is_shifted(state, pointer))
    return state.d.pick(is_view, FALSE, pointer)
