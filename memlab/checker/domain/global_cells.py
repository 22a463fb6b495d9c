"""The integers in globals that only this module's loads and stores reach."""

from __future__ import annotations

from collections.abc import Iterable

from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.module_facts import ModuleFacts
from memlab.checker.structure.private_memory import GlobalCell
from memlab.ir import Op
from memlab.semantics import Access, Role


def assumptions(facts: ModuleFacts) -> set[str]:
    calls = (op for op in facts.all_ops() if facts.contracts.effects(op).role is Role.CALL)
    is_written = any(cell.is_written for cell in facts.private_memory.global_cells.values())
    calls_out = is_written and any(op not in facts.callee for op in calls)
    return {"external code calls back no function that uses a private global"} if calls_out else set()


def initialize(state: AbstractState, cells: Iterable[GlobalCell]) -> None:
    """Give these cells the values that they have when the program starts."""
    for cell in cells:
        if cell.initial is not None:
            state.global_values[cell] = state.d.leaf(cell.initial)


def left_changed(state: AbstractState, cell: GlobalCell) -> int:
    """The condition on which an entry point that has run returns with another value than the initial one."""
    d = state.d
    is_initial = state.integers.apply("eq", cell.type.integer_bits, read(state, cell), d.leaf(cell.initial))
    return d.both(d.any([where for _, where, _ in state.frame.returns]), d.negate(is_initial))


def read(state: AbstractState, cell: GlobalCell) -> int:
    if cell.initial is not None and not cell.is_written:
        return state.d.leaf(cell.initial)
    if cell not in state.global_values:
        state.global_values[cell] = state.integers.unknown(cell.type.integer_bits)
    return state.global_values[cell]


def write(state: AbstractState, cell: GlobalCell, where: int, node: int) -> None:
    """An address is not followed through a global."""
    known = state.integers.unknown(cell.type.integer_bits) if state.d.marks[node] else node
    state.global_values[cell] = state.d.ite(where, known, read(state, cell))


def access(state: AbstractState, op: Op, form: Access, cell: GlobalCell) -> bool:
    """Run a load or store. Return False for a store, to which its contract applies too."""
    if form.value is None:
        state.define(op.results[0], read(state, cell))
        return True
    value = op.operands[form.value]
    write(state, cell, state.path, state.condition(value))
    return False
