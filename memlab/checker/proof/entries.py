"""Runs an entry point on all inputs that the function-boundary ABI allows."""

from __future__ import annotations

from memlab.checker.domain import buffer_cells
from memlab.checker.domain.abstract_heap import FOREIGN
from memlab.checker.domain.alarms import ESCAPE, Alarm
from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.summaries import Summaries
from memlab.checker.proof.symbolic_execution import Executor
from memlab.checker.structure.statuses import DEAD, EXPOSED_STACK, LENT
from memlab.checker.symbolic.decision_diagrams import FALSE
from memlab.interpreter.records.faults import ABI_VIOLATION
from memlab.ir import Op, Value
from memlab.semantics import STACK

_NOT_RETURNABLE = (STACK, EXPOSED_STACK, LENT)


def run_entry(function: Op, summaries: Summaries, depth: int = 0) -> AbstractState:
    """Run an entry point and return the final state, whose heap has the alarms."""
    state = AbstractState(summaries.facts, summaries.d)
    d, heap = state.d, state.heap
    for parameter in function.regions[0].blocks[0].args:
        may_be_taken = parameter.type.is_buffer and state.facts.frees_manually
        state.define_parameter(parameter, heap.allocate(d.leaf(LENT), FALSE) if may_be_taken else None)
        buffer_cells.track_shared(state, parameter, parameter)
    Executor(state, summaries, depth).run_body(function)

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
    return state


def is_program(function: Op) -> bool:
    """Whether it is a @main that has no caller to free its results."""
    return function.symbol == "main" and not function.regions[0].blocks[0].args


def _check_return(state: AbstractState, function: Op, op: Op, where: int, values: list[Value]) -> list[int]:
    """Check what the caller is left with, and list the pointers that it can reach."""
    d, heap, frame = state.d, state.heap, state.frame
    results = [frame.values[value] for value in values if value.type.is_buffer]
    tables = [*state.shared_tables.values(), *(frame.descriptors.get(value) for value in values)]
    cells = [table.cells for table in tables if table and table.cells and table.holds_pointers]
    stored = [pointer for table in cells for pointer in table.values()]
    if not is_program(function):
        for pointer in results:
            borrowed = d.either(heap.marked(pointer, FOREIGN), heap.having(pointer, _NOT_RETURNABLE))
            heap.alarm(d.both(where, borrowed), Alarm(ABI_VIOLATION, op))
            heap.use(pointer, where, op)
        for pointer in stored + [pointer for value in values for pointer in frame.handles.get(value, ())]:
            heap.alarm(d.both(where, heap.having(pointer, (DEAD, STACK, EXPOSED_STACK))), Alarm(ESCAPE, op))
    return results + [pointer for pointer in stored if d.marks[pointer]]
